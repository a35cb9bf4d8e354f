#include "server/state/entry.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"

const struct entry *entry_first_revoked(const struct entry *entry)
{
    while (entry && !entry->row.revoked)
        entry = entry->parent;
    return entry;
}

int64_t entry_expiry(const struct entry *entry)
{
    int64_t expires_s = INT64_MAX;
    for (; entry; entry = entry->parent)
        if (entry->row.expires_s < expires_s)
            expires_s = entry->row.expires_s;
    return expires_s;
}

enum token_state entry_state(const struct entry *entry, int64_t now_s)
{
    if (entry_first_revoked(entry))
        return TOKEN_REVOKED;
    return now_s < entry_expiry(entry) ? TOKEN_LIVE : TOKEN_EXPIRED;
}

int entry_require_live(const struct entry *entry, int64_t now_s, struct error *err)
{
    const struct token_row *row = &entry->row;
    const struct entry *revoked = entry_first_revoked(entry);
    if (revoked == entry)
        return error_set(err, ERR_REVOKED, "token %s (%s) was revoked %s; ask for a new one",
                         row->id, row->actor, row->revoked);
    if (revoked)
        return error_set(err, ERR_REVOKED,
                         "token %s (%s) ended when its ancestor %s (%s) was revoked %s; ask for a "
                         "new one",
                         row->id, row->actor, revoked->row.id, revoked->row.actor,
                         revoked->row.revoked);
    if (now_s < entry_expiry(entry))
        return 0;
    CLEANUP(buf_done) struct buf when = {0};
    time_format(&when, entry_expiry(entry));
    return error_set(err, ERR_EXPIRED, "token %s (%s) expired at %s; ask for a new one", row->id,
                     row->actor, buf_text(&when));
}

bool entry_within(const struct entry *entry, const char *id)
{
    while (entry && strcmp(entry->row.id, id) != 0)
        entry = entry->parent;
    return entry != NULL;
}

static void record_free(struct record **record)
{
    if (*record)
        record_done(*record);
    free(TAKE(*record));
}

static void add_lineage(const struct entry *entry, struct strings *out)
{
    if (!entry)
        return;
    add_lineage(entry->parent, out);
    strings_add(out, entry->row.id);
}

int entry_read_record(const struct entry *entry, struct record *out, struct error *err)
{
    CLEANUP(strings_done) struct strings ancestors = {0};
    add_lineage(entry->parent, &ancestors);
    return record_parse(&entry->row, &ancestors, out, err);
}

static int open_one(struct entry *entry, struct error *err)
{
    if (!entry->in_use)
        entry->in_use = true;
    if (entry->record)
        return 0;
    CLEANUP(record_free) struct record *parsed = xcalloc(1, sizeof(*parsed));
    if (entry_read_record(entry, parsed, err) < 0)
        return -1;
    struct record *none = NULL;
    if (atomic_compare_exchange_strong(&entry->record, &none, parsed))
        parsed = NULL;
    return 0;
}

int entry_open(struct entry *entry, struct error *err)
{
    for (; entry; entry = entry->parent)
        if (open_one(entry, err) < 0)
            return -1;
    return 0;
}

void entry_chain(const struct entry *entry, struct chain *out)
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

static void forget_record(struct entry *entry)
{
    struct record *record = atomic_exchange(&entry->record, NULL);
    record_free(&record);
}

void entry_close_if_idle(struct entry *entry)
{
    if (entry->record && !atomic_exchange(&entry->in_use, false))
        forget_record(entry);
}

void entry_update(struct entry *entry, struct token_row *row)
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

void entry_free(struct entry *entry)
{
    forget_record(entry);
    token_row_done(&entry->row);
    free(entry);
}

int entry_fetch_shallow(struct store *store, const char *id, struct entry **out, struct error *err)
{
    CLEANUP(entry_free_fetched) struct entry *first = NULL;
    struct entry **link = &first;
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

int entry_fetch(struct store *store, const char *id, struct entry **out, struct error *err)
{
    CLEANUP(entry_free_fetched) struct entry *entry = NULL;
    if (entry_fetch_shallow(store, id, &entry, err) < 0 || entry_open(entry, err) < 0)
        return -1;
    *out = TAKE(entry);
    return 0;
}

void entry_free_fetched(struct entry **entry)
{
    while (*entry) {
        struct entry *parent = (*entry)->parent;
        entry_free(*entry);
        *entry = parent;
    }
}
