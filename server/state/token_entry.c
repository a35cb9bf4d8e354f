#include "server/state/token_entry.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"

const struct token_entry *token_entry_first_revoked(const struct token_entry *entry)
{
    while (entry && !entry->row.revoked)
        entry = entry->parent;
    return entry;
}

int64_t token_entry_expiry(const struct token_entry *entry)
{
    int64_t expires_s = INT64_MAX;
    for (; entry; entry = entry->parent)
        if (entry->row.expires_s < expires_s)
            expires_s = entry->row.expires_s;
    return expires_s;
}

enum token_state token_entry_state(const struct token_entry *entry, int64_t now_s)
{
    if (token_entry_first_revoked(entry))
        return TOKEN_REVOKED;
    return now_s < token_entry_expiry(entry) ? TOKEN_LIVE : TOKEN_EXPIRED;
}

int token_entry_require_live(const struct token_entry *entry, int64_t now_s, struct error *err)
{
    const struct token_row *row = &entry->row;
    const struct token_entry *revoked = token_entry_first_revoked(entry);
    if (revoked == entry)
        return error_set(err, ERR_REVOKED, "token %s (%s) was revoked %s; ask for a new one",
                         row->id, row->actor, row->revoked);
    if (revoked)
        return error_set(err, ERR_REVOKED,
                         "token %s (%s) ended when its ancestor %s (%s) was revoked %s; ask for a "
                         "new one",
                         row->id, row->actor, revoked->row.id, revoked->row.actor,
                         revoked->row.revoked);
    if (now_s < token_entry_expiry(entry))
        return 0;
    CLEANUP(buf_done) struct buf when = {0};
    time_format(&when, token_entry_expiry(entry));
    return error_set(err, ERR_EXPIRED, "token %s (%s) expired at %s; ask for a new one", row->id,
                     row->actor, buf_text(&when));
}

bool token_entry_within(const struct token_entry *entry, const char *id)
{
    while (entry && strcmp(entry->row.id, id) != 0)
        entry = entry->parent;
    return entry != NULL;
}

static void record_free(struct token_record **record)
{
    if (*record)
        token_record_done(*record);
    free(TAKE(*record));
}

static void add_lineage(const struct token_entry *entry, struct strings *out)
{
    if (!entry)
        return;
    add_lineage(entry->parent, out);
    strings_add(out, entry->row.id);
}

int token_entry_read_record(const struct token_entry *entry, struct token_record *out,
                            struct error *err)
{
    CLEANUP(strings_done) struct strings ancestors = {0};
    add_lineage(entry->parent, &ancestors);
    return token_record_parse(&entry->row, &ancestors, out, err);
}

static int open_one(struct token_entry *entry, struct error *err)
{
    if (!entry->in_use)
        entry->in_use = true;
    if (entry->record)
        return 0;
    CLEANUP(record_free) struct token_record *parsed = xcalloc(1, sizeof(*parsed));
    if (token_entry_read_record(entry, parsed, err) < 0)
        return -1;
    struct token_record *none = NULL;
    if (atomic_compare_exchange_strong(&entry->record, &none, parsed))
        parsed = NULL;
    return 0;
}

int token_entry_open(struct token_entry *entry, struct error *err)
{
    for (; entry; entry = entry->parent)
        if (open_one(entry, err) < 0)
            return -1;
    return 0;
}

void token_entry_chain(const struct token_entry *entry, struct chain *out)
{
    *out = (struct chain){.home = entry ? entry->record->claims.home : NULL,
                          .repo = entry ? entry->record->claims.repo : NULL};
    for (; entry; entry = entry->parent) {
        if (out->count == COUNT(out->links))
            abort(); /* minting limits the depth, and to drop an ancestor would widen the token */
        out->links[out->count++] =
            (struct chain_link){entry->row.id, entry->row.actor, &entry->record->claims.rights};
    }
}

static void forget_record(struct token_entry *entry)
{
    struct token_record *record = atomic_exchange(&entry->record, NULL);
    record_free(&record);
}

void token_entry_close_if_idle(struct token_entry *entry)
{
    if (entry->record && !atomic_exchange(&entry->in_use, false))
        forget_record(entry);
}

void token_entry_update(struct token_entry *entry, struct token_row *row)
{
    if (row->revision != entry->row.revision)
        forget_record(entry);
    entry->is_unsaved = entry->is_unsaved && !row->revoked;
    if (entry->is_unsaved)
        row->revoked = TAKE(entry->row.revoked);
    if (entry->row.id) { /* a table borrows it */
        free(row->id);
        row->id = TAKE(entry->row.id);
    }
    token_row_done(&entry->row);
    entry->row = *row;
    *row = (struct token_row){0};
}

void token_entry_free(struct token_entry *entry)
{
    forget_record(entry);
    token_row_done(&entry->row);
    free(entry);
}

int token_entry_fetch_shallow(struct store *store, const char *id, struct token_entry **out,
                              struct error *err)
{
    CLEANUP(token_entry_free_fetched) struct token_entry *first = NULL;
    struct token_entry **link = &first;
    for (int depth = 0; id; depth++) {
        if (depth > CHAIN_MAX_ANCESTORS)
            return error_set(err, ERR_SYSTEM, "the database is damaged: token %s has no root", id);
        *link = xcalloc(1, sizeof(**link));
        if (store_get_token(store, id, &(*link)->row, err) < 0)
            return -1;
        id = (*link)->row.parent;
        link = &(*link)->parent;
    }
    if (first && open_one(first, err) < 0)
        return -1;
    *out = TAKE(first);
    return 0;
}

int token_entry_fetch(struct store *store, const char *id, struct token_entry **out,
                      struct error *err)
{
    CLEANUP(token_entry_free_fetched) struct token_entry *entry = NULL;
    if (token_entry_fetch_shallow(store, id, &entry, err) < 0 || token_entry_open(entry, err) < 0)
        return -1;
    *out = TAKE(entry);
    return 0;
}

void token_entry_free_fetched(struct token_entry **entry)
{
    while (*entry) {
        struct token_entry *parent = (*entry)->parent;
        token_entry_free(*entry);
        *entry = parent;
    }
}
