#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/audit/audit_line.h"
#include "cli/audit/audit_reader.h"
#include "cli/kit/lookup.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "tokens/secret.h"

#define USUAL_LIMIT 50
#define FOLLOW_EVERY_MS 200

static const struct flag flags[] = {
    {"--actor", FLAG_TEXT, "NAME",
     "what this actor did, or what was done to its tokens; * is any text"},
    {"--subtree", FLAG_TEXT, "ID", "the same for a token and its descendants"},
    {"--kind", FLAG_LIST, "EVENT", "an event such as run.admit, a group such as run, or refused"},
    {"--since", FLAG_TEXT, "TIME", "as 2h (ago), 2026-12-01 or 2026-12-01T09:30:00Z"},
    {"--until", FLAG_TEXT, "TIME", "likewise"},
    {"--search", FLAG_TEXT, "TEXT", "records that hold this text, as in 'git push'; * is any text"},
    {"--limit", FLAG_NUMBER, "N", "only the newest N (50; all with --json or --since)"},
    {"--follow", FLAG_SWITCH, NULL, "go on with each new record"},
    {0},
};

static int add_time(struct buf *query, const struct arguments *arguments, const char *flag,
                    struct error *err)
{
    const char *text = arguments_text(arguments, flag);
    int64_t unix_s = 0;
    if (text && time_parse(text, &unix_s, err) < 0)
        return error_wrap(err, "%s", flag);
    if (text)
        buf_printf(query, "&%s=%" PRId64, flag + 2, unix_s > 0 ? unix_s : 1);
    return 0;
}

static int make_query(const struct arguments *arguments, struct audit_reader *reader,
                      struct error *err)
{
    const char *subtree = arguments_text(arguments, "--subtree");
    CLEANUP(json_free) json_t *token = NULL;
    if (subtree &&
        lookup_call(reader->session, COLLECTION_TOKENS, subtree, NULL, NULL, &token, err) < 0 &&
        strlen(subtree) != 2 * (size_t)SECRET_ID_BYTES) /* a whole id needs no admin:tokens */
        return -1;
    CLEANUP(strings_done) struct strings kinds = {0};
    arguments_list(arguments, "--kind", &kinds);
    CLEANUP(string_free) char *kind = strings_join(&kinds, ",");
    text_add_parameter(&reader->query, "kind", kind);
    text_add_parameter(&reader->query, "subtree", token ? json_peek_text(token, "id") : subtree);
    text_add_parameter(&reader->query, "actor", arguments_text(arguments, "--actor"));
    text_add_parameter(&reader->query, "search", arguments_text(arguments, "--search"));
    return 0;
}

/* Moves the reader to just before the newest `limit` records. */
static int rewind_by(struct audit_reader *reader, int64_t limit, struct error *err)
{
    reader->after = INT64_MAX;
    do {
        CLEANUP(json_free) json_t *records = NULL;
        int64_t most = limit < AUDIT_PAGE_RECORDS ? limit + 1 : AUDIT_PAGE_RECORDS;
        if (audit_reader_next(reader, true, most, &records, err) < 0)
            return -1;
        if ((int64_t)json_array_size(records) > limit) {
            reader->after = output_number(json_array_get(records, (size_t)limit), "sequence");
            return 0;
        }
        limit -= (int64_t)json_array_size(records);
    } while (reader->more);
    reader->after = 0;
    return 0;
}

static int print_page(struct audit_reader *reader, bool as_json, struct error *err)
{
    CLEANUP(json_free) json_t *records = NULL;
    if (audit_reader_next(reader, false, AUDIT_PAGE_RECORDS, &records, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(records); i++) {
        CLEANUP(buf_done) struct buf line = {0};
        if (as_json)
            json_write_line(&line, json_array_get(records, i));
        else
            audit_line_print(json_array_get(records, i));
        fputs(buf_text(&line), stdout);
    }
    return output_flush(err);
}

/* A server that restarts is waited for. */
static int follow(struct audit_reader *reader, bool as_json, struct error *err)
{
    for (bool was_away = false;;) {
        /* With no event asked for, poll still tells of a pipe whose reader has gone. */
        if (poll(&(struct pollfd){STDOUT_FILENO, 0, 0}, 1,
                 reader->more && !was_away ? 0 : FOLLOW_EVERY_MS) > 0)
            return STATUS_DONE;
        bool failed =
            session_refresh(reader->session, err) < 0 || print_page(reader, as_json, err) < 0;
        if (failed && err->code != ERR_UNREACHABLE)
            return -1;
        if (failed && !was_away)
            output_line(stderr, "writ: the server does not answer; waiting for it");
        was_away = failed;
    }
}

static int run(const struct arguments *arguments, struct error *err)
{
    bool as_json = arguments_have(arguments, "--json");
    bool wants_all = as_json || arguments_have(arguments, "--since");
    int64_t limit = arguments_number(arguments, "--limit", wants_all ? -1 : USUAL_LIMIT);
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(audit_reader_done) struct audit_reader reader = {.session = &session};
    if (add_time(&reader.query, arguments, "--since", err) < 0 ||
        add_time(&reader.query, arguments, "--until", err) < 0 ||
        session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        make_query(arguments, &reader, err) < 0 ||
        (limit >= 0 && rewind_by(&reader, limit, err) < 0))
        return -1;
    do {
        if (print_page(&reader, as_json, err) < 0)
            return -1;
    } while (reader.more);
    if (arguments_have(arguments, "--follow"))
        return follow(&reader, as_json, err);
    /* Silence after a mistyped --kind would read as "that never happened". */
    if (!reader.found_any && !as_json)
        output_line(stderr, "No record matches.%s",
                    arguments_have(arguments, "--kind")
                        ? " A kind is an event as `writ audit` shows it, such as run.refused."
                        : "");
    return STATUS_DONE;
}

const struct verb verb_audit = {
    .name = "audit",
    .summary = "Show, follow or export the audit log",
    .details = "Records come oldest first. --json prints each on a line of its own.\n"
               "See also: writ audit verify, writ audit checkpoint.\n",
    .examples = "writ audit --actor web --since 2h\n"
                "writ audit --kind refused --follow\n"
                "writ audit --json > audit.jsonl\n",
    .syntax = {.flags = {flags}},
    .run = run,
};
