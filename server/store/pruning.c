#include "server/store/pruning.h"

#include "server/store/sql.h"

#define SUBJECTS_OF(events) \
    "(SELECT subject FROM audit WHERE sequence <= ? AND event IN (" events "))"

#define SPENT_TOKENS                                                     \
    "FROM tokens WHERE number > ?1 AND number <= ?2 AND expires_at < ?3" \
    " AND NOT EXISTS (SELECT 1 FROM tokens child WHERE child.parent = tokens.id)"

int store_prune_audit(struct store *store, int64_t last, struct error *err)
{
    if (WRITE(store, err, "DELETE FROM runs WHERE id IN " SUBJECTS_OF("'run.finish', 'run.lost'"),
              INTEGER(last)) < 0 ||
        WRITE(store, err,
              "DELETE FROM approvals WHERE state >= 2 AND id IN " SUBJECTS_OF(
                  "'approval.use', 'approval.deny', 'approval.expire', 'approval.withdraw'"),
              INTEGER(last)) < 0)
        return -1;
    return WRITE(store, err, "DELETE FROM audit WHERE sequence <= ?", INTEGER(last));
}

int store_prune_tokens(struct store *store, int64_t before_s, int64_t *cursor, struct error *err)
{
    SELECT(piece, store,
           "SELECT coalesce(max(number), 0), count(*) FROM"
           " (SELECT number FROM tokens WHERE number > ? ORDER BY number LIMIT ?) piece",
           INTEGER(*cursor), INTEGER(PRUNING_MAX_TOKENS));
    if (query_first(&piece, "count", err) < 0)
        return -1;
    int64_t last = query_integer(&piece, 0);
    bool is_end = query_integer(&piece, 1) < PRUNING_MAX_TOKENS;
    query_done(&piece);

    if (WRITE(store, err, "DELETE FROM mint_keys WHERE token IN (SELECT id " SPENT_TOKENS ")",
              INTEGER(*cursor), INTEGER(last), INTEGER(before_s)) < 0 ||
        WRITE(store, err, "DELETE FROM tokens WHERE number IN (SELECT number " SPENT_TOKENS ")",
              INTEGER(*cursor), INTEGER(last), INTEGER(before_s)) < 0)
        return -1;
    *cursor = is_end ? 0 : last;
    return 0;
}
