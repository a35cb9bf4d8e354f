/* writd: signals and exit statuses. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/home.h"
#include "base/text.h"
#include "base/version.h"
#include "server/backup/pause.h"
#include "server/backup/restore.h"
#include "server/readiness.h"
#include "server/server.h"
#include "server/store/storage.h"

#define EXIT_USAGE 2

/* Before any thread starts, so that only the wait in serve() receives them. */
static sigset_t block_stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, PAUSE_SIGNAL);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* the write then fails, and the client is told */
    return signals;
}

/* What lasts through a pause. */
struct server_process {
    sigset_t signals;
    struct confinement confinement;
    int manager_fd;
};

/* Gives the signal that stopped the server, or -1. */
static int serve_until_signal(const struct server_options *options, struct server_process *process)
{
    struct error err;
    CLEANUP(server_free) struct server *server = NULL;
    if (server_start(options, &process->confinement, &server, &err) < 0) {
        log_error(&err);
        return -1;
    }
    log_line("version " WRIT_VERSION " is ready on %s/" HOME_SOCKET "%s%s", server->home,
             options->listen ? " and " : "", options->listen ? server->urls.items[0] : "");
    confinement_log(&process->confinement);
    readiness_announce(&process->manager_fd);

    const struct timespec tick = {.tv_nsec = WRITER_TICK_MS * 1000000L};
    int received;
    while ((received = sigtimedwait(&process->signals, NULL, &tick)) < 0) {
        if (!server_tick(server)) {
            log_line("stopping, because %s or its lock was removed", server->home);
            return -1;
        }
    }
    log_line(received == PAUSE_SIGNAL ? "pausing for a restore" : "stopping");
    return received;
}

/* It starts again in this process, since a confined one can run no program. */
static int serve(const struct server_options *options)
{
    json_object_seed(0);
    struct server_process process = {block_stop_signals(), .manager_fd = readiness_open()};
    /* Tools that renew certificates send it, and the next tick notices the files anyway. */
    if (options->tls_cert)
        signal(SIGHUP, SIG_IGN);

    int received;
    while ((received = serve_until_signal(options, &process)) == PAUSE_SIGNAL) {
        struct error err;
        if (pause_await_end(&err) < 0) {
            log_error(&err);
            return EXIT_FAILURE;
        }
    }
    return received < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Prints JSON either way, for `writ` to put into words. */
static int restore_backup(const struct server_options *options)
{
    signal(SIGXFSZ, SIG_IGN);
    struct error err;
    CLEANUP(json_free) json_t *outcome = NULL;
    int result = restore(options, &outcome, &err);
    if (result < 0)
        outcome = json_pack("{ss so}", "error", error_code_name(err.code), "message",
                            json_bytes(err.message));
    CLEANUP(buf_done) struct buf text = {0};
    json_write_line(&text, outcome);
    fputs(buf_text(&text), stdout);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int move(const struct server_options *options)
{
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
    struct server_options options;
    struct error err;
    if (options_parse(argc, argv, &options, &err) < 0) {
        text_print(stderr, "writd: %s\n  see: writd --help\n", err.message);
        return EXIT_USAGE;
    }
    umask(077);
    if (options.log_json)
        log_use_json();
    if (options.help)
        options_print_help();
    else if (options.version)
        puts("writd " WRIT_VERSION);
    else if (options.restore)
        return restore_backup(&options);
    else
        return options.move ? move(&options) : serve(&options);
    return EXIT_SUCCESS;
}
