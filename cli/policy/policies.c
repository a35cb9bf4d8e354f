#include "cli/policy/policies.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "git/repo/repository.h"
#include "policy/pattern/pattern.h"
#include "policy/pattern/readings.h"
#include "policy/rules/condition.h"

/*
 * An attempt fails only because another's succeeded, so this many editors at once all get through.
 */
#define MAX_ATTEMPTS 1000
#define NOTE_MAX_BYTES 1000

int policies_read(const char *path, struct loaded_policy *out, struct error *err)
{
    if (document_open(path, POLICY_FILE_MAX_BYTES, &out->document, err) < 0)
        return -1;
    if (policy_from_json(out->document.root, &out->policy, err) < 0)
        return document_blame(&out->document, err);
    return 0;
}

int policies_fetch(struct session *session, int64_t version, struct loaded_policy *out,
                   struct error *err)
{
    CLEANUP(string_free)
    char *path =
        version ? xasprintf("/v1/policy/versions/%" PRId64, version) : xstrdup("/v1/policy");
    if (session_get(session, path, &out->document.root, err) < 0 ||
        policy_from_stored(out->document.root, &out->policy, err) < 0)
        return -1;
    policy_set_version(out->policy, output_number(out->document.root, "version"));
    return 0;
}

static int fetch_live(const struct arguments *arguments, struct loaded_policy *out,
                      struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *managed = NULL;
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        policies_fetch(&session, 0, out, err) < 0)
        return -1;
    if (session_get(&session, "/v1/policy/managed", &managed, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    return policy_from_stored(managed, &out->managed, err);
}

int policies_open(const struct arguments *arguments, const char *path, struct loaded_policy *out,
                  struct error *err)
{
    if ((path ? policies_read(path, out, err) : fetch_live(arguments, out, err)) < 0)
        return -1;
    const char *managed_path = arguments_text(arguments, "--managed-policy");
    if (managed_path) {
        CLEANUP(loaded_policy_done) struct loaded_policy managed = {0};
        if (policies_read(managed_path, &managed, err) < 0)
            return -1;
        policy_free(&out->managed);
        out->managed = TAKE(managed.policy);
    }
    policy_set_managed(out->policy, out->managed);
    return 0;
}

void loaded_policy_done(struct loaded_policy *loaded)
{
    document_done(&loaded->document);
    policy_free(&loaded->policy);
    policy_free(&loaded->managed);
}

bool policies_version(const char *text, int64_t *out)
{
    return text_to_number(span_of(text + (text[0] == 'v')), INT32_MAX, out) && *out > 0;
}

/* Gives the version that has the change, with the note empty if there was nothing to do. */
static int attempt(struct session *session, int64_t expected, struct policy_change change,
                   struct buf *note, int64_t *version, struct error *err)
{
    CLEANUP(json_free) json_t *document = NULL;
    if (session_get(session, "/v1/policy", &document, err) < 0)
        return -1;
    *version = output_number(document, "version");
    if (expected >= 0 && expected != *version)
        return error_set(err, ERR_STALE,
                         "the policy is now version %" PRId64 ", not %" PRId64
                         "; see what changed with `writ policy history`",
                         *version, expected);
    if (change.edit(change.context, document, note, err) < 0)
        return -1;
    if (note->len == 0)
        return 0;

    CLEANUP(string_free) char *brief = xstrndup(buf_text(note), NOTE_MAX_BYTES);
    CLEANUP(string_free) char *tag = xasprintf("\"%" PRId64 "\"", (*version)++);
    json_put(document, "note", json_bytes(brief));
    struct client_request request = {
        .method = "PUT", .path = "/v1/policy", .body = document, .if_match = tag};
    return session_call(session, request, NULL, err);
}

int policies_change(struct session *session, const struct arguments *arguments,
                    struct policy_change change, struct error *err)
{
    int64_t expected = arguments_number(arguments, "--if-version", -1);
    int64_t version = 0;
    CLEANUP(buf_done) struct buf note = {0};
    for (int tries = 1; attempt(session, expected, change, &note, &version, err) < 0; tries++) {
        if (err->code != ERR_STALE || expected >= 0 || tries == MAX_ATTEMPTS)
            return -1;
        buf_truncate(&note, 0);
    }

    CLEANUP(json_free)
    json_t *result =
        json_pack("{sI sb so}", "version", (json_int_t)version, "changed", note.len > 0, "note",
                  json_bytes(note.len > 0 ? buf_text(&note) : NULL));
    if (output_json(arguments, result))
        return STATUS_DONE;
    if (note.len > 0)
        text_print(stdout, "Policy version %" PRId64 ": %s\n", version, buf_text(&note));
    else
        printf("Policy version %" PRId64 " already says so.\n", version);
    return STATUS_DONE;
}

/* `action` is NULL if `text` is a whole right. */
static int read_clause(const char *action, const char *text, struct written_rule *out,
                       struct error *err)
{
    const char *colon = strchr(text, ':');
    if (!action && !colon)
        return error_set(err, ERR_USAGE,
                         "expected ACTION:RESOURCE, not \"%.200s\"; quote a right that has spaces",
                         text);
    strings_add_span(&out->actions,
                     action ? span_of(action) : (struct span){text, (size_t)(colon - text)});
    strings_add(&out->resources, action ? text : colon + 1);
    strings_trim(&out->actions);
    strings_trim(&out->resources);

    enum action parsed;
    CLEANUP(string_free) char *normal = NULL;
    if (action_parse(out->actions.items[0], &parsed, err) < 0)
        return -1;
    /* What is only refused in a new rule is left to the server, so that an old one can go. */
    const char *resource = out->resources.items[0];
    CLEANUP(strings_done) struct strings readings = {0};
    if (pattern_normalize_or_set(parsed, resource, &normal, err) < 0 &&
        readings_add(parsed, out->actions.items[0], out->effect, resource, &readings, err) < 0)
        return error_wrap(err, "\"%.200s\"", text);
    return 0;
}

int clauses_from_arguments(const struct arguments *arguments, struct clauses *out,
                           struct error *err)
{
    const struct strings *operands = &arguments->operands;
    enum effect effect;
    if (effect_parse(operands->items[0], &effect, err) < 0)
        return -1;
    if (operands->count == 1)
        return error_set(err, ERR_USAGE, "expected a right after it, as in 'exec:git push *'");

    const char *when = arguments_text(arguments, "--when");
    const struct condition *parsed = NULL;
    CLEANUP(conditions_done) struct conditions conditions = {0};
    if (when && conditions_add(&conditions, when, &parsed, err) < 0)
        return -1;

    const char *directory = arguments_text(arguments, "--repo");
    CLEANUP(string_free) char *repo = NULL;
    if (directory && repository_find(directory, &repo, err) < 0) {
        err->code = err->code == ERR_NOT_FOUND ? ERR_USAGE : err->code;
        return error_wrap(err, "--repo");
    }

    /* One resource only, lest the words of an unquoted command each become a rule. */
    bool apart = operands->count == 3 && !strchr(operands->items[1], ':');
    CLEANUP(strings_done) struct strings actors = {0};
    arguments_list(arguments, "--actor", &actors);
    strings_trim(&actors);
    if (actors.count == 0)
        strings_add(&actors, "*");
    for (size_t i = apart ? 2 : 1; i < operands->count; i++) {
        for (size_t j = 0; j < actors.count; j++) {
            struct written_rule *clause = APPEND(out->items, out->count);
            clause->effect = effect;
            clause->reason = xstrdup_optional(arguments_text(arguments, "--reason"));
            clause->when = when ? span_dup(span_trim(span_of(when))) : NULL;
            strings_add(&clause->actors, actors.items[j]);
            clause->repos.only = repo != NULL;
            if (repo)
                strings_add(&clause->repos.paths, repo);
            if (read_clause(apart ? operands->items[1] : NULL, operands->items[i], clause, err) < 0)
                return -1;
        }
    }
    return 0;
}

void clauses_done(struct clauses *clauses)
{
    for (size_t i = 0; i < clauses->count; i++)
        written_rule_done(&clauses->items[i]);
    free(clauses->items);
}
