/* Runs and approvals. */
#include "server/store/sql.h"

struct run_row run_of(const struct query *query)
{
    return (struct run_row){query_copy(query, 0), query_copy(query, 1),
                            (enum run_phase)query_integer(query, 2)};
}

int store_add_run(struct store *store, const char *id, const char *record, struct error *err)
{
    return WRITE(store, err, "INSERT INTO runs (id, record) VALUES (?, ?)", TEXT(id), TEXT(record));
}

int store_get_run(struct store *store, const char *id, struct run_row *out, struct error *err)
{
    SELECT(query, store, RUNS " WHERE id = ?", TEXT(id));
    if (query_first(&query, "run", err) < 0)
        return -1;
    *out = run_of(&query);
    return 0;
}

int store_rewrite_open_run(struct store *store, const char *id, const char *record,
                           struct error *err)
{
    return WRITE(store, err, "UPDATE runs SET record = ? WHERE id = ? AND phase = ?", TEXT(record),
                 TEXT(id), INTEGER(RUN_OPEN));
}

int store_advance_run(struct store *store, const char *id, enum run_phase phase, const char *record,
                      struct error *err)
{
    return WRITE(store, err,
                 "UPDATE runs SET phase = ?1, record = coalesce(?3, record)"
                 " WHERE id = ?2 AND phase < ?1",
                 INTEGER(phase), TEXT(id), TEXT(record));
}

struct approval_row approval_of(const struct query *query)
{
    return (struct approval_row){query_integer(query, 0), query_copy(query, 1),
                                 query_copy(query, 2),
                                 (enum approval_state)query_integer(query, 3)};
}

int store_put_approval(struct store *store, const char *id, enum approval_state state,
                       const char *record, struct error *err)
{
    return WRITE(store, err,
                 "INSERT INTO approvals (id, state, record) VALUES (?1, ?2, ?3)"
                 " ON CONFLICT (id) DO UPDATE SET state = ?2, record = ?3",
                 TEXT(id), INTEGER(state), TEXT(record));
}

int store_get_approval(struct store *store, const char *id, struct approval_row *out,
                       struct error *err)
{
    SELECT(query, store, APPROVALS " WHERE id = ?", TEXT(id));
    if (query_first(&query, "approval", err) < 0)
        return -1;
    *out = approval_of(&query);
    return 0;
}
