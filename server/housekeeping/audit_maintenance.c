#include "server/housekeeping/audit_maintenance.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "server/server.h"
#include "server/store/pruning.h"

#define LOOK_EVERY_MS 1000
#define SEAL_EVERY_MS 60000
#define PRUNE_MAX_RECORDS 5000

/* Each pruning is itself a record, so the log may pass a limit by this part before one is due. */
#define SLACK_PARTS 20

/* Each token has a record, so the look gains on the newest of them. */
#define TOKENS_PER_RECORD 4

/* However short the log. A console's link relies on it, and so does the retry of a mint. */
#define EXPIRED_KEPT_S 3600

static int record_checkpoint(struct server *server, const struct author *author,
                             const struct ledger_mark *mark, bool pruned, char **checkpoint,
                             struct error *err)
{
    *checkpoint = ledger_sign(&server->identity.key, mark, pruned, author->now_s);
    CLEANUP(json_free)
    json_t *detail =
        json_pack("{s:I, s:s}", "through", (json_int_t)mark->sequence, "checkpoint", *checkpoint);
    return audit_append(server->store, author, pruned ? EVENT_PRUNE : EVENT_CHECKPOINT, NULL,
                        detail, err);
}

int audit_maintenance_seal(struct server *server, const struct author *author,
                           struct ledger_mark *mark, char **checkpoint, struct error *err)
{
    if (flood_report(&server->audit_maintenance.flood, server->store, err) < 0 ||
        store_last_audit(server->store, mark, err) < 0)
        return -1;
    return record_checkpoint(server, author, mark, false, checkpoint, err);
}

static int seal(struct job *job, struct error *err)
{
    struct author author = author_system();
    struct ledger_mark mark;
    CLEANUP(string_free) char *checkpoint = NULL;
    return audit_maintenance_seal(job->context, &author, &mark, &checkpoint, err);
}

static bool note_if_unsigned(void *is_unsigned, const struct audit_row *row)
{
    *(bool *)is_unsigned = strcmp(row->event, EVENT_CHECKPOINT) != 0;
    return false;
}

static int seal_if_changed(struct server *server, int64_t last, struct error *err)
{
    bool is_unsigned = false;
    if (store_list_audit(server->store, (struct audit_range){last, .last = last}, note_if_unsigned,
                         &is_unsigned, err) < 0)
        return -1;
    bool changed = is_unsigned || server->audit_maintenance.flood.dropped;
    return changed ? writer_transact(server->writer, seal, server, err) : 0;
}

/* The oldest records, as far as they are past a limit. */
struct excess {
    int64_t through; /* by number */
    int64_t before_s;
    struct ledger_mark last; /* zero if there is none */
    int64_t last_at_s;
    int64_t count;
};

static bool extend_excess(void *context, const struct audit_row *row)
{
    struct excess *excess = context;
    if (row->sequence > excess->through && row->at_s >= excess->before_s)
        return false;
    excess->count++;
    excess->last_at_s = row->at_s;
    excess->last.sequence = row->sequence;
    snprintf(excess->last.hash, sizeof(excess->last.hash), "%s", row->hash);
    return true;
}

/* With `slack`, it looks only at the oldest record. */
static int find_excess(struct server *server, bool slack, struct excess *out, struct error *err)
{
    struct retention limits = server->options.retention;
    if (slack) {
        limits.max_records += limits.max_records / SLACK_PARTS < PRUNE_MAX_RECORDS
                                  ? limits.max_records / SLACK_PARTS
                                  : PRUNE_MAX_RECORDS;
        limits.max_age_ms += limits.max_age_ms / SLACK_PARTS;
    }
    int64_t first = 0;
    struct ledger_mark head;
    if (store_first_audit(server->store, &first, err) < 0 ||
        store_last_audit(server->store, &head, err) < 0)
        return -1;
    *out = (struct excess){
        head.sequence - limits.max_records,
        .before_s = limits.max_age_ms ? (clock_now_ms() - limits.max_age_ms) / 1000 : INT64_MIN};
    struct audit_range range = {first, .last = first + (slack ? 0 : 2 * PRUNE_MAX_RECORDS)};
    return store_list_audit(server->store, range, extend_excess, out, err);
}

/* The record of it comes first, so that the log is never empty and the chain goes on. */
static int prune(struct job *job, struct error *err)
{
    struct server *server = job->context;
    struct author author = author_system();
    struct excess excess = {0};
    CLEANUP(string_free) char *checkpoint = NULL;
    if (find_excess(server, false, &excess, err) < 0)
        return -1;
    if (excess.last.sequence == 0)
        return 0;
    if (record_checkpoint(server, &author, &excess.last, true, &checkpoint, err) < 0)
        return -1;
    server->audit_maintenance.pruned_at_s = excess.last_at_s;
    server->audit_maintenance.tokens_due += excess.count * TOKENS_PER_RECORD;
    return store_prune_audit(server->store, excess.last.sequence, err);
}

static int prune_tokens(struct job *job, struct error *err)
{
    struct server *server = job->context;
    struct audit_maintenance *audit_maintenance = &server->audit_maintenance;
    audit_maintenance->tokens_due = MAX(audit_maintenance->tokens_due - PRUNING_MAX_TOKENS, 0);
    return store_prune_tokens(server->store,
                              MIN(audit_maintenance->pruned_at_s, clock_now_s() - EXPIRED_KEPT_S),
                              &audit_maintenance->token_cursor, err);
}

int audit_maintenance_run(struct server *server, struct error *err)
{
    struct audit_maintenance *audit_maintenance = &server->audit_maintenance;
    int64_t now_ms = clock_steady_ms();
    if (audit_maintenance->next_seal_ms == 0)
        audit_maintenance->next_seal_ms = now_ms + SEAL_EVERY_MS;
    if (audit_maintenance->tokens_due > 0 &&
        writer_transact(server->writer, prune_tokens, server, err) < 0)
        return -1;
    if (now_ms < audit_maintenance->next_look_ms)
        return 0;
    audit_maintenance->next_look_ms = now_ms + LOOK_EVERY_MS;

    struct excess excess = {0};
    if (find_excess(server, true, &excess, err) < 0)
        return -1;
    if (excess.last.sequence > 0) {
        audit_maintenance->next_look_ms = now_ms; /* there may be more */
        if (writer_transact(server->writer, prune, server, err) < 0)
            return -1;
    }
    if (now_ms < audit_maintenance->next_seal_ms)
        return 0;
    audit_maintenance->next_seal_ms = now_ms + SEAL_EVERY_MS;
    struct ledger_mark mark = {0};
    if (store_last_audit(server->store, &mark, err) < 0)
        return -1;
    return seal_if_changed(server, mark.sequence, err);
}
