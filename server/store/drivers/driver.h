/* What database.c needs from each kind of database. database.h has the contracts. */
#pragma once

#include "server/store/drivers/database.h"

struct driver {
    const char *begin;
    const char *commit;
    int (*script)(struct database *database, const char *sql, struct error *err);
    bool (*in_transaction)(const struct database *database);
    void (*close)(struct database *database);
    int (*next)(struct query *query, struct error *err);
    const char *(*text)(const struct query *query, int column);
    int64_t (*integer)(const struct query *query, int column);
    void (*done)(struct query *query);
};

/* The first member of a driver's own struct. */
struct database {
    const struct driver *driver;
};
