#include "server/store/drivers/libpq.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libpq-fe.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/system/library.h"

#define LIBRARY "libpq.so.5"
#define LIBRARY_SYMBOL(name) PQ##name
#define TYPE_BIGINT 20
#define TYPE_TEXT 25
#define LOCK_NOT_AVAILABLE "55P03"

/* libpq may leave the end of a large TLS record decrypted and unread, where poll cannot see it. */
#define READ_AGAIN_MS 20

/* clang-format off */
#define FUNCTIONS(EACH) \
    EACH(backendPID) EACH(clear) EACH(connectdbParams) EACH(conninfo) EACH(conninfoFree) \
    EACH(conninfoParse) EACH(consumeInput) EACH(errorMessage) EACH(finish) EACH(flush) \
    EACH(freemem) EACH(getResult) EACH(getisnull) EACH(getvalue) EACH(host) EACH(isBusy) \
    EACH(notifies) EACH(ntuples) EACH(putCopyData) EACH(putCopyEnd) EACH(resultErrorField) \
    EACH(resultStatus) EACH(sendPrepare) EACH(sendQuery) EACH(sendQueryPrepared) \
    EACH(setNoticeProcessor) EACH(setnonblocking) EACH(socket) EACH(status) \
    EACH(transactionStatus)
/* clang-format on */

struct libpq {
    FUNCTIONS(LIBRARY_MEMBER)
    char *url;
    bool has_password;
    int64_t patience_ms;
    PGconn *connection; /* or NULL */
};

static int load(struct libpq *libpq, struct error *err)
{
    if (LIBRARY_LOAD(LIBRARY, FUNCTIONS, libpq))
        return 0;
    return error_set(err, ERR_UNSUPPORTED, "PostgreSQL needs libpq (Debian's libpq5): %s",
                     dlerror());
}

/* An unescaped "@" or "/" puts part of a password in a setting that messages quote. */
static bool is_misread(const PQconninfoOption *option)
{
    return (strcmp(option->keyword, "host") == 0 || strcmp(option->keyword, "port") == 0 ||
            strcmp(option->keyword, "dbname") == 0) &&
           strchr(option->val, '@');
}

static int read_url(struct libpq *libpq, struct error *err)
{
    PQconninfoOption *options = libpq->conninfoParse(libpq->url, NULL);
    bool readable = options != NULL;
    for (PQconninfoOption *option = options; option && option->keyword; option++) {
        if (!option->val)
            continue;
        libpq->has_password |= strstr(option->keyword, "password") != NULL;
        readable &= !is_misread(option);
        explicit_bzero(option->val, strlen(option->val));
    }
    libpq->conninfoFree(options);
    if (!readable)
        return error_set(err, ERR_USAGE,
                         "the store's URL cannot be read; write postgresql://USER@HOST:PORT/NAME, "
                         "with libpq's parameters alone and special characters percent-encoded");
    return 0;
}

int libpq_new(const char *url, int64_t patience_ms, struct libpq **out, struct error *err)
{
    CLEANUP(libpq_free) struct libpq *libpq = xcalloc(1, sizeof(*libpq));
    libpq->url = xstrdup(url);
    libpq->patience_ms = patience_ms;
    if (load(libpq, err) < 0 || read_url(libpq, err) < 0)
        return -1;
    *out = TAKE(libpq);
    return 0;
}

struct libpq *libpq_clone(const struct libpq *libpq)
{
    struct libpq *clone = xcalloc(1, sizeof(*clone));
    *clone = *libpq;
    clone->url = xstrdup(libpq->url);
    clone->connection = NULL;
    return clone;
}

void libpq_free(struct libpq **libpq)
{
    if (!*libpq)
        return;
    libpq_disconnect(*libpq);
    secret_free(&(*libpq)->url);
    free(TAKE(*libpq));
}

bool libpq_url_has_password(const struct libpq *libpq)
{
    return libpq->has_password;
}

void libpq_disconnect(struct libpq *libpq)
{
    if (libpq->connection)
        libpq->finish(TAKE(libpq->connection));
}

static int lose(struct libpq *libpq, const char *why, struct error *err)
{
    error_format(err, ERR_UNREACHABLE, "PostgreSQL: %.*s", (int)strcspn(why, "\n"), why);
    libpq_disconnect(libpq);
    return -1;
}

static int broken(struct libpq *libpq, struct error *err)
{
    return lose(libpq, libpq->connection ? libpq->errorMessage(libpq->connection) : "not connected",
                err);
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

/* libpq passes over a password file that it cannot open, and then misses only the password. */
static int not_connected(struct libpq *libpq, struct error *err)
{
    CLEANUP(string_free) char *path = libpq_setting(libpq, "passfile");
    CLEANUP(fd_close) int fd = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    bool is_denied = path && fd < 0 && errno == EACCES && access(path, F_OK) == 0;
    broken(libpq, err);
    if (is_denied)
        return error_wrap(err, "cannot read %s (if it is new, restart writd)", path);
    if (strstr(err->message, strerror(EACCES)))
        return error_wrap(err, "a file or a socket is out of reach (if its directory is new, "
                               "restart writd)");
    return -1;
}

int libpq_connect(struct libpq *libpq, struct error *err)
{
    /*
     * The URL may override what comes before it. Our text is bytes, not always UTF-8, and as
     * Latin-1 each byte is a character that comes back as it went in.
     */
    const char *names[] = {"connect_timeout", "target_session_attrs", "fallback_application_name",
                           "dbname",          "client_encoding",      NULL};
    const char *values[] = {"5", "read-write", "writd", libpq->url, "LATIN1", NULL};
    libpq_disconnect(libpq);
    libpq->connection = libpq->connectdbParams(names, values, true);
    if (libpq->status(libpq->connection) != CONNECTION_OK ||
        libpq->setnonblocking(libpq->connection, true) < 0)
        return not_connected(libpq, err);
    libpq->setNoticeProcessor(libpq->connection, ignore_notice, NULL);
    return 0;
}

char *libpq_setting(const struct libpq *libpq, const char *keyword)
{
    char *value = NULL;
    PQconninfoOption *options = libpq->conninfo(libpq->connection);
    for (PQconninfoOption *option = options; option && option->keyword; option++) {
        if (!option->val || !option->val[0])
            continue;
        if (strcmp(option->keyword, keyword) == 0)
            value = xstrdup(option->val);
        explicit_bzero(option->val, strlen(option->val));
    }
    libpq->conninfoFree(options);
    return value;
}

const char *libpq_host(const struct libpq *libpq)
{
    return libpq->host(libpq->connection);
}

int libpq_socket(const struct libpq *libpq)
{
    return libpq->socket(libpq->connection);
}

bool libpq_in_transaction(const struct libpq *libpq)
{
    PGTransactionStatusType status = libpq->transactionStatus(libpq->connection);
    return status == PQTRANS_INTRANS || status == PQTRANS_INERROR;
}

/* Until all has been sent and, if `for_result`, PQgetResult would not block. */
static int await(struct libpq *libpq, bool for_result, int64_t deadline_ms, struct error *err)
{
    for (;;) {
        int unsent = libpq->flush(libpq->connection);
        if (unsent < 0)
            return broken(libpq, err);
        if (!unsent && !(for_result && libpq->isBusy(libpq->connection)))
            return 0;
        struct pollfd wanted = {libpq_socket(libpq), unsent ? POLLIN | POLLOUT : POLLIN, 0};
        int left_ms = clock_timeout_ms(deadline_ms);
        int ready = poll(&wanted, 1, MIN(left_ms, READ_AGAIN_MS));
        if ((ready == 0 && left_ms == 0) || (ready < 0 && errno != EINTR))
            return lose(libpq, "no answer came in time", err);
        if (!libpq->consumeInput(libpq->connection))
            return broken(libpq, err);
    }
}

/* The primary message alone, since the details quote rows. */
static int refusal(struct libpq *libpq, const PGresult *result, struct error *err)
{
    const char *code = libpq->resultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = libpq->resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!code || !message)
        return broken(libpq, err);
    return error_set(err, strcmp(code, LOCK_NOT_AVAILABLE) == 0 ? ERR_CONFLICT : ERR_SYSTEM,
                     "PostgreSQL: %s", message);
}

/* Waits for the end of what was `sent`, and gives its last result if `out` is not NULL. */
static int collect(struct libpq *libpq, bool sent, PGresult **out, struct error *err)
{
    if (!sent)
        return broken(libpq, err);
    /* A second more than a statement gets, so that the database is first to give up. */
    int64_t deadline_ms = clock_steady_ms() + libpq->patience_ms + 1000;
    PGresult *last = NULL;
    PGresult *next = NULL;
    int status = 0;
    while (libpq->resultStatus(last) != PGRES_COPY_IN &&
           (status = await(libpq, true, deadline_ms, err)) == 0 &&
           (next = libpq->getResult(libpq->connection))) {
        libpq_clear(libpq, &last);
        last = next;
    }
    if (status == 0 && libpq->resultStatus(last) == PGRES_FATAL_ERROR)
        status = refusal(libpq, last, err);
    if (status == 0 && out)
        *out = TAKE(last);
    libpq_clear(libpq, &last);
    return status;
}

int libpq_script(struct libpq *libpq, const char *sql, PGresult **out, struct error *err)
{
    return collect(libpq, libpq->sendQuery(libpq->connection, sql), out, err);
}

int libpq_prepare(struct libpq *libpq, const struct libpq_statement *statement, const char *sql,
                  struct error *err)
{
    Oid types[QUERY_MAX_PARAMETERS];
    for (int i = 0; i < statement->parameter_count; i++)
        types[i] = statement->parameters[i].is_text ? TYPE_TEXT : TYPE_BIGINT;
    bool sent = libpq->sendPrepare(libpq->connection, statement->name, sql,
                                   statement->parameter_count, types);
    return collect(libpq, sent, NULL, err);
}

int libpq_execute(struct libpq *libpq, const struct libpq_statement *statement, PGresult **out,
                  struct error *err)
{
    char digits[QUERY_MAX_PARAMETERS][24];
    const char *values[QUERY_MAX_PARAMETERS];
    for (int i = 0; i < statement->parameter_count; i++) {
        const struct parameter *parameter = &statement->parameters[i];
        if (!parameter->is_text)
            snprintf(digits[i], sizeof(digits[i]), "%" PRId64, parameter->integer);
        values[i] = parameter->is_text ? parameter->text : digits[i];
    }
    bool sent = libpq->sendQueryPrepared(libpq->connection, statement->name,
                                         statement->parameter_count, values, NULL, NULL, 0);
    return collect(libpq, sent, out, err);
}

int libpq_row_count(const struct libpq *libpq, const PGresult *result)
{
    return libpq->ntuples(result);
}

const char *libpq_value(const struct libpq *libpq, const PGresult *result, int row, int column)
{
    return libpq->getisnull(result, row, column) ? NULL : libpq->getvalue(result, row, column);
}

void libpq_clear(const struct libpq *libpq, PGresult **result)
{
    libpq->clear(TAKE(*result));
}

int libpq_copy(struct libpq *libpq, struct span data, struct error *err)
{
    if (libpq->putCopyData(libpq->connection, data.data, (int)data.len) != 1)
        return broken(libpq, err);
    return await(libpq, false, clock_steady_ms() + libpq->patience_ms, err);
}

int libpq_copy_end(struct libpq *libpq, struct error *err)
{
    return collect(libpq, libpq->putCopyEnd(libpq->connection, NULL) == 1, NULL, err);
}

int libpq_next_notice(struct libpq *libpq, char **payload, struct error *err)
{
    if (!libpq->consumeInput(libpq->connection))
        return broken(libpq, err);
    for (PGnotify *notice; (notice = libpq->notifies(libpq->connection));) {
        bool is_own = notice->be_pid == libpq->backendPID(libpq->connection);
        if (!is_own)
            *payload = xstrdup(notice->extra);
        libpq->freemem(notice);
        if (!is_own)
            return 1;
    }
    return 0;
}
