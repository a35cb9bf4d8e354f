#include "cli/hook/install/listing.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/system/unix_socket.h"
#include "cli/hook/settings/entries.h"
#include "cli/kit/process.h"

#define LISTING_TIMEOUT_MS 30000
#define LISTING_MAX_BYTES (4 << 20)
#define LISTING_ID 2

static void write_requests(const char *directory, struct buf *out)
{
    CLEANUP(json_free)
    json_t *requests = json_pack("[{si ss s{s{ss ss}}} {ss} {si ss s{s[o]}}]", "id", 1, "method",
                                 "initialize", "params", "clientInfo", "name", "writ", "version",
                                 "1", "method", "initialized", "id", LISTING_ID, "method",
                                 "hooks/list", "params", "cwds", json_bytes(directory));
    for (size_t i = 0; i < json_array_size(requests); i++)
        json_write_line(out, json_array_get(requests, i));
}

static int read_reply(int channel, json_t **out, struct error *err)
{
    int64_t deadline_ms = clock_steady_ms() + LISTING_TIMEOUT_MS;
    CLEANUP(buf_done) struct buf text = {0};
    struct pollfd source = {channel, POLLIN, 0};
    char chunk[4096];
    ssize_t len = 0;
    while (text.len < LISTING_MAX_BYTES && poll(&source, 1, clock_timeout_ms(deadline_ms)) > 0 &&
           (len = read(channel, chunk, sizeof(chunk))) > 0) {
        buf_add(&text, chunk, (size_t)len);
        for (const char *end; (end = memchr(text.data, '\n', text.len));) {
            CLEANUP(json_free) json_t *message = NULL;
            size_t line_len = (size_t)(end - text.data);
            if (json_parse((struct span){text.data, line_len}, &message, err) == 0 &&
                json_integer_value(json_object_get(message, "id")) == LISTING_ID) {
                *out = TAKE(message);
                return 0;
            }
            buf_consume(&text, line_len + 1);
        }
    }
    return error_set(err, ERR_SYSTEM, "it gave no answer");
}

/* It ends when its input does, answered or not, so that stays open. */
static int ask(const struct agent *agent, const char *directory, json_t **out, struct error *err)
{
    CLEANUP(fd_close) int ours = -1;
    CLEANUP(fd_close) int theirs = -1;
    if (unix_socket_pair(&ours, &theirs, err) < 0)
        return -1;
    CLEANUP(buf_done) struct buf requests = {0};
    CLEANUP(strings_done) struct strings words = {0};
    write_requests(directory, &requests);
    STRINGS_ADD(&words, agent->name, "app-server");
    struct process_options options = {agent->name, words.items, "NO_COLOR=1", .log_fd = theirs,
                                      .input_fd = theirs};
    pid_t pid = 0;
    if (fd_write_all(ours, buf_span(&requests), err) < 0 || process_start(&options, &pid, err) < 0)
        return -1;
    fd_close(&theirs);
    int result = read_reply(ours, out, err);
    kill(-pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return result;
}

int listing_require_active(const struct agent *agent, const char *directory, struct error *err)
{
    struct error why;
    CLEANUP(json_free) json_t *reply = NULL;
    if (ask(agent, directory, &reply, &why) < 0)
        return error_set(err, why.code,
                         "%s skips a hook until you trust it, and cannot be asked whether you "
                         "have: %s\nstart %s and trust it with /hooks",
                         agent->title, why.message, agent->title);

    const json_t *places = json_object_get(json_object_get(reply, "result"), "data");
    const json_t *hooks = json_object_get(json_array_get(places, 0), "hooks");
    bool is_listed = false;
    for (size_t i = 0; i < json_array_size(hooks); i++) {
        const json_t *hook = json_array_get(hooks, i);
        const char *trust = json_peek_text(hook, "trustStatus");
        if (!entries_is_ours(agent, hook))
            continue;
        is_listed = true;
        if (!json_is_true(json_object_get(hook, "enabled")) ||
            (strcmp(trust, "trusted") != 0 && strcmp(trust, "managed") != 0))
            return error_set(err, ERR_DENIED,
                             "%s skips it without a word until you trust and enable it\n"
                             "start %s and do so with /hooks",
                             agent->title, agent->title);
    }
    return is_listed ? 0
                     : error_set(err, ERR_DENIED,
                                 "%s does not load it here\ntrust this project in %s, and see "
                                 "that neither features.hooks nor allow_managed_hooks_only turns "
                                 "it off",
                                 agent->title, agent->title);
}
