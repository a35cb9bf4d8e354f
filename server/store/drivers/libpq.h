/*
 * The only calls into libpq, which is loaded when it is first needed: one connection, on which
 * every wait has a deadline. A failure of the connection closes it, and is ERR_UNREACHABLE.
 */
#pragma once

#include "base/buf.h"
#include "server/store/drivers/database.h"

struct libpq;

/* A statement's result, which outlives the connection. */
struct pg_result;

/* Does not connect. No message quotes the URL, which may hold a password. */
MUST_USE int libpq_new(const char *url, int64_t patience_ms, struct libpq **out, struct error *err);
MUST_USE struct libpq *libpq_clone(const struct libpq *libpq); /* without its connection */
void libpq_free(struct libpq **libpq);

bool libpq_url_has_password(const struct libpq *libpq);

MUST_USE int libpq_connect(struct libpq *libpq, struct error *err);
void libpq_disconnect(struct libpq *libpq);

/* The connection's setting, whether from the URL, a variable or a service file, or NULL. */
MUST_USE char *libpq_setting(const struct libpq *libpq, const char *keyword);

/* The host or the socket's directory that it is connected to, or NULL. */
const char *libpq_host(const struct libpq *libpq);

/* -1 if it is not connected. */
int libpq_socket(const struct libpq *libpq);
bool libpq_in_transaction(const struct libpq *libpq);

struct libpq_statement {
    const char *name;
    const struct parameter *parameters;
    int parameter_count;
};

/* `out` may be NULL. A script gives the result of its last statement. */
MUST_USE int libpq_script(struct libpq *libpq, const char *sql, struct pg_result **out,
                          struct error *err);
MUST_USE int libpq_prepare(struct libpq *libpq, const struct libpq_statement *statement,
                           const char *sql, struct error *err);
MUST_USE int libpq_execute(struct libpq *libpq, const struct libpq_statement *statement,
                           struct pg_result **out, struct error *err);

int libpq_row_count(const struct libpq *libpq, const struct pg_result *result);
/* NULL for SQL's NULL. */
const char *libpq_value(const struct libpq *libpq, const struct pg_result *result, int row,
                        int column);
void libpq_clear(const struct libpq *libpq, struct pg_result **result);

/* After a script that is one COPY FROM STDIN: some of its data, and then the end. */
MUST_USE int libpq_copy(struct libpq *libpq, struct span data, struct error *err);
MUST_USE int libpq_copy_end(struct libpq *libpq, struct error *err);

/* Gives 1 and the next notification from another connection, 0 if none has come, or -1. */
MUST_USE int libpq_next_notice(struct libpq *libpq, char **payload, struct error *err);
