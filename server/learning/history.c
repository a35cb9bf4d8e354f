#include "server/learning/history.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "server/learning/journal.h"
#include "server/server.h"
#include "server/store/decisions.h"
#include "server/threads/background_jobs.h"

#define PAGE_ROWS 64

struct saved {
    int64_t at_s;
    char *actor;
    char *token;
    char *record;
    struct token_entry *entry;
    bool borrows; /* the entry, from an earlier row */
};

struct history_page {
    struct store *store;
    int64_t since_s;
    int64_t after;
    bool more;
    struct saved rows[PAGE_ROWS];
    size_t count;
};

static void page_clear(struct history_page *page)
{
    while (page->count > 0) {
        struct saved *row = &page->rows[--page->count];
        free(row->actor);
        free(row->token);
        free(row->record);
        if (!row->borrows)
            token_entry_free_fetched(&row->entry);
    }
}

static void keep_row(void *context, const struct decision_row *row)
{
    struct history_page *page = context;
    page->after = row->number;
    page->more = true;
    if (row->at_s >= page->since_s)
        page->rows[page->count++] =
            (struct saved){row->at_s, xstrdup(row->actor), xstrdup_optional(row->token),
                           .record = xstrdup(row->record)};
}

static int find_entry(const struct history_page *page, struct saved *row, struct error *err)
{
    for (const struct saved *earlier = page->rows; earlier < row; earlier++) {
        row->borrows = earlier->token && strcmp(earlier->token, row->token) == 0;
        if (row->borrows) {
            row->entry = earlier->entry;
            return 0;
        }
    }
    return token_entry_fetch(page->store, row->token, &row->entry, err) < 0 &&
                   err->code != ERR_NOT_FOUND
               ? -1
               : 0;
}

static int read_page(void *context, struct error *err)
{
    struct history_page *page = context;
    page_clear(page);
    page->more = false;
    if (store_list_decisions(page->store, page->after, PAGE_ROWS, keep_row, page, err) < 0)
        return -1;
    for (struct saved *row = page->rows; row < page->rows + page->count; row++)
        if (row->token && find_entry(page, row, err) < 0)
            return -1;
    return 0;
}

/* The texts of one record. */
struct texts {
    struct strings owned;
    struct strings command;
    struct rights named;
};

static void texts_done(struct texts *texts)
{
    strings_done(&texts->owned);
    strings_done(&texts->command);
    rights_done(&texts->named);
}

static const char *member(struct texts *texts, const json_t *record, const char *key)
{
    char *text = json_to_bytes(json_object_get(record, key));
    if (text)
        strings_adopt(&texts->owned, text);
    return text;
}

static int read_record(const char *text, struct texts *texts, struct precedent *out,
                       struct error *err)
{
    CLEANUP(json_free) json_t *record = NULL;
    if (json_parse(span_of(text), &record, err) < 0 ||
        effect_parse(json_peek_text(record, "decision"), &out->effect, err) < 0 ||
        json_get_strings(record, "command", OPTIONAL, &texts->command, err) < 0)
        return -1;
    out->home = member(texts, record, "home");
    out->question = (struct question){
        .action = member(texts, record, "action"),
        .resource = member(texts, record, "resource"),
        .command = texts->command,
        .repo = member(texts, record, "repo"),
        .worktree = member(texts, record, "worktree"),
        .directory = member(texts, record, "directory"),
        .sandboxed = json_is_true(json_object_get(record, "sandboxed")),
        .root = member(texts, record, "root"),
        .not_personal = json_is_true(json_object_get(record, "not_personal")),
        .not_obeyed = json_is_true(json_object_get(record, "not_obeyed")),
    };
    if (!json_object_get(record, "named"))
        return 0;
    enum effect effect;
    CLEANUP(string_free)
    char *right = xasprintf("%s:%s", out->question.action, out->question.resource);
    if (effect_parse(json_peek_text(record, "named"), &effect, err) < 0 ||
        rights_add(&texts->named, effect, right, err) < 0)
        return -1;
    out->named = texts->named.items;
    return 0;
}

int history_visit(const struct server *server, int64_t since_s,
                  void (*visit)(void *context, const struct precedent *precedent), void *context,
                  struct error *err)
{
    int64_t oldest_s = clock_now_s() - DECISIONS_KEPT_S;
    CLEANUP(page_clear)
    struct history_page page = {server->reader, since_s > oldest_s ? since_s : oldest_s,
                                .more = true};
    if (journal_drain(server->journal, err) < 0)
        return -1;
    while (page.more) {
        if (background_job_read(server->background_jobs, server->reader, read_page, &page, err) < 0)
            return -1;
        for (const struct saved *row = page.rows; row < page.rows + page.count; row++) {
            CLEANUP(texts_done) struct texts texts = {0};
            struct precedent precedent = {row->at_s, row->actor, .entry = row->entry};
            if (read_record(row->record, &texts, &precedent, err) < 0)
                return error_set(err, ERR_SYSTEM, "a saved decision is damaged: %s", err->message);
            if (row->entry || !row->token)
                visit(context, &precedent);
        }
    }
    return 0;
}
