#include "cli/agent/renewal.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "cli/token/mint.h"

#define RENEWALS_PER_LIFE 4
#define RETRY_MAX_MS 30000

/* The time that the machine sleeps counts, as it does for the token. */
static void wait_ms(int64_t ms)
{
    struct timespec left = {ms / 1000, ms % 1000 * 1000000};
    while (clock_nanosleep(CLOCK_BOOTTIME, 0, &left, &left) != 0)
        continue;
}

/* A failure needs no word from here: the run itself warns before its token expires. */
static _Noreturn void keep_renewing(struct session *session, const char *id, int64_t ttl_ms)
{
    char *path = xasprintf("/v1/tokens/%s/renew", id);
    json_t *body = json_object();
    mint_request_set_ttl(body, ttl_ms);
    int64_t period_ms = ttl_ms / RENEWALS_PER_LIFE + 1;
    for (bool is_renewed = true;;) {
        wait_ms(is_renewed ? period_ms : MIN(period_ms, RETRY_MAX_MS));
        struct error err;
        is_renewed = session_refresh(session, &err) == 0 &&
                     session_post(session, path, body, NULL, &err) == 0;
        client_disconnect(session->client);
    }
}

int renewal_start(struct session *session, const json_t *minted, int64_t ttl_ms, pid_t *out,
                  struct error *err)
{
    client_disconnect(session->client);
    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0)
        return error_errno(err, "cannot start a process");
    if (child > 0) {
        *out = child;
        return 0;
    }
    /* In a session of its own, where neither Ctrl-C nor Ctrl-Z reaches it. */
    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(1);
    fds_close_except(NULL, 0);
    keep_renewing(session, json_peek_text(minted, "id"), ttl_ms);
}

void renewal_stop(pid_t *renewer)
{
    if (*renewer > 0 && kill(*renewer, SIGKILL) == 0)
        waitpid(*renewer, NULL, 0);
    *renewer = 0;
}
