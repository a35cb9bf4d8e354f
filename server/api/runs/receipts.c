/* Receipts: the server's signed word on who moved a branch, and with which commits. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "server/api/access.h"
#include "server/api/lease_status.h"
#include "server/api/routes.h"
#include "server/learning/journal.h"
#include "server/learning/report.h"
#include "tokens/envelope.h"

#define BRANCH_MAX_BYTES 1024
#define LOOKUP_MAX_BYTES ((size_t)48 << 20)

/* A lookup repeats a receipt for each of its commits, so a long one is stored in parts. */
#define PART_MAX_COMMITS 64

struct receipt_move {
    char *repo;
    char *branch;
    char *old_commit; /* NULL for an unborn branch */
    char *new_commit;
    struct strings commits;
};

static void move_done(struct receipt_move *move)
{
    free(move->repo);
    free(move->branch);
    free(move->old_commit);
    free(move->new_commit);
    strings_done(&move->commits);
}

static int check_commit(const char *key, const char *id, struct error *err)
{
    size_t len = strspn(id, "0123456789abcdef");
    if (id[len] || (len != 40 && len != 64))
        return error_set(err, ERR_USAGE,
                         "\"%s\" has \"%.80s\", which is not a full commit id in lower case", key,
                         id);
    return 0;
}

static int read_commits(const json_t *body, const char *key, struct strings *out, struct error *err)
{
    if (json_get_strings(body, key, REQUIRED, out, err) < 0)
        return -1;
    for (size_t i = 0; i < out->count; i++)
        if (check_commit(key, out->items[i], err) < 0)
            return -1;
    return 0;
}

static int read_move(const json_t *body, struct receipt_move *move, struct error *err)
{
    if (json_get_text(body, "branch", REQUIRED, &move->branch, err) < 0 ||
        json_get_text(body, "old", OPTIONAL, &move->old_commit, err) < 0 ||
        json_get_text(body, "new", REQUIRED, &move->new_commit, err) < 0 ||
        (move->old_commit && check_commit("old", move->old_commit, err) < 0) ||
        check_commit("new", move->new_commit, err) < 0)
        return -1;
    if (!move->branch[0] || strlen(move->branch) > BRANCH_MAX_BYTES)
        return error_set(err, ERR_USAGE, "\"branch\" must be 1 to %d bytes", BRANCH_MAX_BYTES);
    return read_commits(body, "commits", &move->commits, err);
}

/* From the root down. */
static json_t *lineage_of(const struct token_entry *entry)
{
    json_t *lineage = json_array();
    for (; entry; entry = entry->parent) {
        json_t *link = json_object();
        json_put(link, "id", json_bytes(entry->row.id));
        json_put(link, "actor", json_bytes(entry->row.actor));
        json_array_insert_new(lineage, 0, link);
    }
    return lineage;
}

static void add_lineage_ids(struct strings *ids, const json_t *lineage)
{
    size_t i = 0;
    const json_t *link = NULL;
    json_array_foreach (lineage, i, link)
        strings_add(ids, json_peek_text(link, "id"));
}

/* `run` may be NULL. */
static json_t *claims_of(const struct call *call, const struct receipt_move *move, const char *run,
                         const struct token_entry *publisher)
{
    json_t *claims = json_object();
    json_put(claims, "iss", json_bytes(call->server->identity.keyring->issuer));
    json_put(claims, "iat", json_integer(call->now_s));
    json_put(claims, "run", json_bytes(run));
    json_put(claims, "actor", json_bytes(publisher->row.actor));
    json_put(claims, "repo", json_bytes(move->repo));
    json_put(claims, "branch", json_bytes(move->branch));
    json_put(claims, "old", json_bytes(move->old_commit));
    json_put(claims, "new", json_bytes(move->new_commit));
    json_put(claims, "commits", json_from_strings(&move->commits));
    json_put(claims, "lineage", lineage_of(publisher));
    return claims;
}

/* Files it under every token of its lineages, so that revoking any of them lists the commits. */
static int store_parts(const struct call *call, const struct receipt_move *move, const char *actor,
                       json_t *claims, struct error *err)
{
    CLEANUP(strings_done) struct strings tokens = {0};
    add_lineage_ids(&tokens, json_object_get(claims, "lineage"));
    size_t i = 0;
    const json_t *lineage = NULL;
    json_array_foreach (json_object_get(claims, "replaced_lineages"), i, lineage)
        add_lineage_ids(&tokens, lineage);

    CLEANUP(json_free) json_t *part = json_copy(claims);
    for (size_t at = 0; at < move->commits.count; at += PART_MAX_COMMITS) {
        size_t left = move->commits.count - at;
        struct strings commits = {&move->commits.items[at],
                                  left < PART_MAX_COMMITS ? left : PART_MAX_COMMITS};
        json_put(part, "commits", json_from_strings(&commits));
        CLEANUP(string_free)
        char *text = envelope_seal(&call->server->identity.key, ENVELOPE_RECEIPT, part);
        struct receipt_row row = {text, move->repo, move->branch, actor, &commits, &tokens};
        if (store_add_receipt(call->server->store, &row, err) < 0)
            return -1;
    }
    return 0;
}

static int issue(struct call *call, const struct receipt_move *move,
                 const struct token_entry *publisher, const char *event, json_t *claims,
                 struct error *err)
{
    struct author author = {publisher->row.actor, publisher->row.id, call->now_s};
    if (store_parts(call, move, author.actor, claims, err) < 0 ||
        audit_write(call->server->store, &author, event, call->id, json_incref(claims), err) < 0)
        return -1;
    CLEANUP(string_free)
    char *text = envelope_seal(&call->server->identity.key, ENVELOPE_RECEIPT, claims);
    call->status = 201;
    call_put(call, "receipt", json_bytes(text));
    return 0;
}

int receipts_publish(struct call *call, struct error *err)
{
    const struct state *state = &call->server->state;
    int64_t version = 0;
    CLEANUP(move_done) struct receipt_move move = {0};
    CLEANUP(run_free) struct run *run = NULL;
    struct token_entry *entry = NULL;
    if (json_get_integer(call->body, "version", REQUIRED, 0, INT64_MAX, &version, err) < 0 ||
        read_move(call->body, &move, err) < 0 ||
        run_fetch(call->server->store, call->id, &run, err) < 0 ||
        lease_status_of(call, run, &entry, err) != STANDING_LIVE)
        return -1;
    if (version != state_version(state, entry))
        return error_set(err, ERR_STALE,
                         "the run's rights have changed since version %" PRId64
                         "; renew the lease, and check the commits against the new grant",
                         version);
    if (!run->repo)
        return error_set(err, ERR_USAGE, "run %s has no repository to publish to", run->id);

    struct judge judge = judge_for(call->server, entry);
    judge.chain.repo = run->repo;
    judge.chain.project = &run->project;
    if (chain_require(&judge.chain, state->policy, ACTION_BRANCH, move.branch, err) < 0 ||
        report_note(call->server, run, call->body, err) < 0)
        return -1;
    journal_note(&judge, &(struct question){"branch", .resource = move.branch, .repo = run->repo},
                 EFFECT_ALLOW);
    move.repo = xstrdup(run->repo);
    CLEANUP(json_free) json_t *claims = claims_of(call, &move, run->id, entry);
    return issue(call, &move, entry, "run.publish", claims, err);
}

static void add_once(json_t *list, json_t *value)
{
    size_t i = 0;
    const json_t *other = NULL;
    json_array_foreach (list, i, other) {
        if (json_equal(other, value))
            return;
    }
    json_array_append(list, value);
}

/* Adds who made a commit: its publisher, and those of the commits that it replaced in turn. */
static int add_origins(const struct call *call, const char *repo, const char *commit,
                       json_t *lineages, struct error *err)
{
    CLEANUP(string_free) char *text = NULL;
    CLEANUP(json_free) json_t *claims = NULL;
    if (store_get_receipt(call->server->store, commit, repo, &text, err) < 0)
        return err->code != ERR_NOT_FOUND
                   ? -1
                   : error_set(err, ERR_DENIED,
                               "commit %s has no receipt in %s, so its replacement cannot get one",
                               commit, repo);
    if (envelope_open(call->server->identity.keyring, ENVELOPE_RECEIPT, span_of(text), &claims,
                      err) < 0)
        return error_set(err, err->code == ERR_UNKNOWN_KEY ? ERR_DENIED : ERR_SYSTEM,
                         "the receipt of %s is not valid: %s", commit, err->message);
    add_once(lineages, json_object_get(claims, "lineage"));
    size_t i = 0;
    json_t *lineage = NULL;
    json_array_foreach (json_object_get(claims, "replaced_lineages"), i, lineage)
        add_once(lineages, lineage);
    return 0;
}

int receipts_replace(struct call *call, struct error *err)
{
    CLEANUP(move_done) struct receipt_move move = {0};
    CLEANUP(strings_done) struct strings replaces = {0};
    if (call_path(call, "repo", REQUIRED, &move.repo, err) < 0 ||
        read_move(call->body, &move, err) < 0 ||
        read_commits(call->body, "replaces", &replaces, err) < 0)
        return -1;

    CLEANUP(json_free) json_t *claims = claims_of(call, &move, NULL, call->bearer);
    json_t *lineages = json_array();
    json_put(claims, "replaces", json_from_strings(&replaces));
    json_put(claims, "replaced_lineages", lineages);
    for (size_t i = 0; i < replaces.count; i++)
        if (add_origins(call, move.repo, replaces.items[i], lineages, err) < 0)
            return -1;
    return issue(call, &move, call->bearer, "receipt.replace", claims, err);
}

/* *repo stays NULL for an admin who names none, and that means all. */
static int read_visible_repo(struct call *call, char **repo, struct error *err)
{
    if (call_path(call, "repo", OPTIONAL, repo, err) < 0)
        return -1;
    READING(&call->server->state);
    if (access_authorize(call, err) < 0)
        return -1;
    if (!call_scope(call))
        return 0;
    const char *own = call->bearer->record->claims.repo;
    if (!own || (*repo && strcmp(*repo, own) != 0))
        return error_set(err, ERR_DENIED,
                         "a token sees the receipts of its own repository alone; mint one with "
                         "--repo, or use one with admin:tokens");
    if (!*repo)
        *repo = xstrdup(own);
    return 0;
}

int receipts_lookup(struct call *call, struct lookup lookup, struct error *err)
{
    CLEANUP(strings_done) struct strings commits = {0};
    CLEANUP(string_free) char *repo = NULL;
    if (read_commits(call->body, "commits", &commits, err) < 0 ||
        read_visible_repo(call, &repo, err) < 0)
        return -1;
    json_t *receipts = json_object();
    call_put(call, "receipts", receipts);
    size_t bytes = 0;
    for (size_t i = 0; i < commits.count; i++) {
        CLEANUP(string_free) char *text = NULL;
        if (store_get_receipt(lookup.store, commits.items[i], repo, &text, err) < 0) {
            if (err->code != ERR_NOT_FOUND)
                return -1;
            continue;
        }
        bytes += strlen(text);
        if (bytes > LOOKUP_MAX_BYTES)
            return error_set(err, ERR_TOO_LARGE, "the receipts exceed %zu MiB; ask for fewer",
                             LOOKUP_MAX_BYTES >> 20);
        json_put(receipts, commits.items[i], json_bytes(text));
    }
    return 0;
}
