/* writd: options, signals and exit statuses. */
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/home.h"
#include "base/text.h"
#include "base/version.h"
#include "server/readiness.h"
#include "server/server.h"
#include "server/storage.h"

#define EXIT_USAGE 2
#define DEFAULT_LEASE_MS 15000
#define DEFAULT_REQUEST_TIMEOUT_MS 60000
#define DEFAULT_MAX_LAG_MS 3000
#define DEFAULT_AUDIT_RECORDS 1000000
#define MIN_AUDIT_RECORDS 100
#define MAX_DURATION_MS ((int64_t)24 * 3600 * 1000)

static const char help[] =
    "usage: writd [OPTION...]\n"
    "\n"
    "The Writ server. It runs in the foreground on $WRIT_HOME/" HOME_SOCKET ",\n"
    "and `writ` starts it when it is needed.\n"
    "\n"
    "  --listen HOST:PORT          also serve on TCP; port 0 picks a free one\n"
    "  --tls-cert FILE             the certificate and its chain; required beyond loopback\n"
    "  --tls-key FILE              its private key; both are read again when they change\n"
    "  --rate-limit COUNT/PERIOD   calls by one token (with TLS 10000/10s, else off)\n"
    "  --failure-limit COUNT/PERIOD\n"
    "                              failures to authenticate (with TLS 100/10s, else off)\n"
    "  --lease DURATION            how long a run may go without the server (15s)\n"
    "  --request-timeout DURATION  how long a client may take over a request, or idle (60s)\n"
    "  --managed-policy FILE       a ceiling that no API call can change; later starts need it "
    "too\n"
    "  --store URL                 use PostgreSQL, which several servers may share (or "
    "WRIT_STORE)\n"
    "  --max-lag DURATION          how long to answer without word from that database (3s)\n"
    "  --move                      move writ.db into that database, and exit\n"
    "  --audit-records COUNT       how many audit records to keep (1000000)\n"
    "  --audit-age DURATION        how long to keep them (for ever)\n"
    "  --log-format text|json      of standard error (text)\n"
    "  --log-requests              log each call's route, actor and outcome\n"
    "  --help, --version\n"
    "\n"
    "example:\n"
    "  WRIT_HOME=/srv/writ writd --listen 127.0.0.1:8470\n";

enum task { TASK_SERVE, TASK_MOVE, TASK_HELP, TASK_VERSION };

/* Rounds up to whole seconds, which is what runs are told. */
static int parse_seconds(const char *flag, const char *text, int64_t *out_ms, struct error *err)
{
    int64_t ms = 0;
    if (duration_parse(text, &ms, err) < 0)
        return error_wrap(err, "%s", flag);
    if (ms > MAX_DURATION_MS)
        return error_set(err, ERR_USAGE, "%s is at most 24h", flag);
    *out_ms = (ms + 999) / 1000 * 1000;
    return 0;
}

static int parse_option(int letter, const char *word, struct server_options *options,
                        enum task *task, struct error *err)
{
    switch (letter) {
    case 'l':
        if (options->tcp)
            return error_set(err, ERR_USAGE, "--listen may be given once");
        options->tcp = true;
        return listen_address_parse(optarg, &options->address, err);
    case 'c':
        options->tls_cert = optarg;
        return 0;
    case 'k':
        options->tls_key = optarg;
        return 0;
    case 'r':
        return rate_parse(optarg, &options->token_rate, err) < 0 ? error_wrap(err, "--rate-limit")
                                                                 : 0;
    case 'f':
        return rate_parse(optarg, &options->failure_rate, err) < 0
                   ? error_wrap(err, "--failure-limit")
                   : 0;
    case 'e':
        return parse_seconds("--lease", optarg, &options->lease_ms, err);
    case 't':
        return parse_seconds("--request-timeout", optarg, &options->request_timeout_ms, err);
    case 'm':
        if (options->managed_policy || !optarg[0])
            return error_set(err, ERR_USAGE, "--managed-policy takes one file");
        options->managed_policy = optarg;
        return 0;
    case 's':
        options->store = optarg;
        return 0;
    case 'g':
        return parse_seconds("--max-lag", optarg, &options->max_lag_ms, err);
    case 'M':
        *task = *task == TASK_SERVE ? TASK_MOVE : *task;
        return 0;
    case 'R':
        if (!text_to_number(span_of(optarg), INT64_MAX / 2, &options->retention.max_records) ||
            options->retention.max_records < MIN_AUDIT_RECORDS)
            return error_set(err, ERR_USAGE, "--audit-records takes a whole number from %d up",
                             MIN_AUDIT_RECORDS);
        return 0;
    case 'A':
        return duration_parse(optarg, &options->retention.max_age_ms, err) < 0
                   ? error_wrap(err, "--audit-age")
                   : 0;
    case 'F':
        if (strcmp(optarg, "json") == 0)
            log_use_json();
        else if (strcmp(optarg, "text") != 0)
            return error_set(err, ERR_USAGE, "--log-format is text or json");
        return 0;
    case 'L':
        options->log_requests = true;
        return 0;
    case 'h':
    case 'V':
        *task = letter == 'h' ? TASK_HELP : TASK_VERSION;
        return 0;
    case ':':
        return error_set(err, ERR_USAGE, "%s needs a value", word);
    default:
        return error_set(err, ERR_USAGE, "unknown option %s", word);
    }
}

/* A server with TLS is one that is shared. */
static void choose_rates(struct server_options *options)
{
    if (options->tls_cert && options->token_rate.period_ms == 0)
        options->token_rate = (struct rate){10000, 10000};
    if (options->tls_cert && options->failure_rate.period_ms == 0)
        options->failure_rate = (struct rate){100, 10000};
}

static int check_tls(const struct server_options *options, struct error *err)
{
    if (!options->tls_cert != !options->tls_key || (options->tls_cert && !options->tcp))
        return error_set(err, ERR_USAGE, "--tls-cert and --tls-key go together, with --listen");
    if (options->tcp && !options->tls_cert && !listen_address_is_loopback(&options->address))
        return error_set(err, ERR_USAGE,
                         "beyond loopback, --listen needs --tls-cert and --tls-key to protect "
                         "tokens on the network");
    return 0;
}

static int choose_store(struct server_options *options, enum task task, struct error *err)
{
    options->store_is_private = !options->store;
    if (!options->store)
        options->store = getenv("WRIT_STORE");
    if (options->store && !storage_is_url(options->store))
        return error_set(err, ERR_USAGE, "%s must start with postgresql://",
                         options->store_is_private ? "WRIT_STORE" : "--store");
    if (task == TASK_MOVE && !options->store)
        return error_set(err, ERR_USAGE, "--move needs --store URL, or WRIT_STORE");
    return 0;
}

static int parse_arguments(int argc, char **argv, struct server_options *options, enum task *task,
                           struct error *err)
{
    static const struct option flags[] = {
        {"listen", required_argument, NULL, 'l'},
        {"tls-cert", required_argument, NULL, 'c'},
        {"tls-key", required_argument, NULL, 'k'},
        {"rate-limit", required_argument, NULL, 'r'},
        {"failure-limit", required_argument, NULL, 'f'},
        {"lease", required_argument, NULL, 'e'},
        {"request-timeout", required_argument, NULL, 't'},
        {"managed-policy", required_argument, NULL, 'm'},
        {"store", required_argument, NULL, 's'},
        {"max-lag", required_argument, NULL, 'g'},
        {"move", no_argument, NULL, 'M'},
        {"audit-records", required_argument, NULL, 'R'},
        {"audit-age", required_argument, NULL, 'A'},
        {"log-format", required_argument, NULL, 'F'},
        {"log-requests", no_argument, NULL, 'L'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    for (int at = optind, letter; (letter = getopt_long(argc, argv, "+:h", flags, NULL)) != -1;
         at = optind)
        if (parse_option(letter, argv[at], options, task, err) < 0)
            return -1;
    if (optind < argc)
        return error_set(err, ERR_USAGE, "unexpected argument \"%s\"", argv[optind]);
    choose_rates(options);
    return choose_store(options, *task, err) < 0 ? -1 : check_tls(options, err);
}

/* Before any thread starts, so that only the wait in serve() receives them. */
static sigset_t block_stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* the write then fails, and the client is told */
    return signals;
}

static int serve(const struct server_options *options)
{
    umask(077);
    json_object_seed(0);
    sigset_t signals = block_stop_signals();
    /* Tools that renew certificates send it, and the next tick notices the files anyway. */
    if (options->tls_cert)
        signal(SIGHUP, SIG_IGN);

    struct error err;
    CLEANUP(server_free) struct server *server = NULL;
    if (server_start(options, &server, &err) < 0) {
        log_error(&err);
        return EXIT_FAILURE;
    }
    log_line("version " WRIT_VERSION " is ready on %s/" HOME_SOCKET "%s%s", server->home,
             options->tcp ? " and " : "", options->tcp ? server->urls.items[0] : "");

    readiness_announce();

    const struct timespec tick = {.tv_nsec = WRITER_TICK_MS * 1000000L};
    while (sigtimedwait(&signals, NULL, &tick) < 0) {
        if (!server_tick(server)) {
            log_line("stopping, because %s or its lock was removed", server->home);
            return EXIT_FAILURE;
        }
    }
    log_line("stopping");
    return EXIT_SUCCESS;
}

static int move(const struct server_options *options)
{
    umask(077);
    struct error err;
    int64_t rows = 0;
    if (storage_move(options, &rows, &err) < 0) {
        text_print(stderr, "writd: %s\n", err.message);
        return EXIT_FAILURE;
    }
    printf("Moved %" PRId64 " rows, and kept the old store as writ.db.moved.\n"
           "Now start writd without --move.\n",
           rows);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    struct server_options options = {.lease_ms = DEFAULT_LEASE_MS,
                                     .max_lag_ms = DEFAULT_MAX_LAG_MS,
                                     .retention.max_records = DEFAULT_AUDIT_RECORDS,
                                     .request_timeout_ms = DEFAULT_REQUEST_TIMEOUT_MS};
    enum task task = TASK_SERVE;
    struct error err;
    if (parse_arguments(argc, argv, &options, &task, &err) < 0) {
        text_print(stderr, "writd: %s\n  see: writd --help\n", err.message);
        return EXIT_USAGE;
    }
    if (task == TASK_SERVE)
        return serve(&options);
    if (task == TASK_MOVE)
        return move(&options);
    fputs(task == TASK_HELP ? help : "writd " WRIT_VERSION "\n", stdout);
    return EXIT_SUCCESS;
}
