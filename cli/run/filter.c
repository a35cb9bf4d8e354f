#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/system/unix_socket.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "git/keyed/filter.h"
#include "git/keyed/service.h"

static int run(const struct arguments *arguments, struct error *err)
{
    const struct strings *words = &arguments->operands;
    const char *path = words->items[2];
    const char *socket = getenv(KEYED_SOCKET_VARIABLE);
    socket = socket ? socket : KEYED_SOCKET;
    if (access(socket, F_OK) < 0)
        return error_set(
            err, ERR_USAGE,
            "git calls this verb, inside a run in a repository that has a filter with a key");
    CLEANUP(buf_wipe) struct buf request = {0};
    CLEANUP(buf_wipe) struct buf reply = {0};
    for (size_t i = 0; i < words->count; i++)
        buf_add(&request, words->items[i], strlen(words->items[i]) + 1);
    if (fd_read_all(STDIN_FILENO, KEYED_MAX_BYTES - request.len, &request, err) < 0)
        return error_wrap(err, "%s", path);

    signal(SIGPIPE, SIG_IGN);
    CLEANUP(fd_close) int host = unix_socket_connect(socket, err);
    if (host < 0 || fd_write_all(host, buf_span(&request), err) < 0)
        return -1;
    shutdown(host, SHUT_WR);
    if (fd_read_all(host, 2UL * KEYED_MAX_BYTES, &reply, err) < 0)
        return -1;
    struct span content = buf_span(&reply);
    struct span outcome;
    struct span message;
    if (!span_next(&content, '\0', &outcome) || !span_next(&content, '\0', &message))
        return error_set(err, ERR_SYSTEM, "the host's filter gave no answer for %s", path);
    if (message.len > 0)
        output_line(stderr, "writ: %s: %s", path, message.data);
    if (!span_equals(outcome, "ok"))
        return STATUS_REFUSED;
    return fd_write_all(STDOUT_FILENO, content, err);
}

const struct verb verb_filter = {
    .name = "filter",
    .summary = "Have the host encrypt or decrypt a file, for git inside a run",
    .details = "Git calls this in place of a filter that needs a key, such as git-crypt's.\n"
               "It reads standard input and writes standard output.\n",
    .examples = "git cat-file blob HEAD:notes.key | writ filter smudge git-crypt notes.key\n",
    .syntax = {"clean|smudge FILTER PATH", 3, .max_operands = 3},
    .run = run,
};
