/* Items: small named records, of which every server keeps a copy in memory. */
#include "server/store/sql.h"

int store_put_item(struct store *store, const char *kind, const char *name, const char *record,
                   struct error *err)
{
    return WRITE(store, err,
                 "INSERT INTO items (kind, name, record) VALUES (?1, ?2, ?3)"
                 " ON CONFLICT (kind, name) DO UPDATE SET record = ?3",
                 TEXT(kind), TEXT(name), TEXT(record));
}
