#include "executor/protocol/run_log.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/system/channel.h"
#include "base/system/unix_socket.h"
#include "base/text.h"

#define RECORD ".json"

char *run_log_path(const char *writ_home, const char *run, const char *ending)
{
    return xasprintf("%s/" RUN_LOGS "/%s%s", writ_home, run, ending);
}

int run_log_record(const char *writ_home, const char *run, json_t *facts,
                   const struct run_result *result, struct error *err)
{
    CLEANUP(json_free) json_t *record = json_copy(facts);
    if (result)
        json_put(record, "result", run_result_to_json(result));
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(string_free) char *path = run_log_path(writ_home, run, RECORD);
    json_write(&text, record);
    return file_replace(path, buf_span(&text), FILE_CACHED, err);
}

/* One that is missing or damaged is empty. */
static json_t *read_record(const char *writ_home, const char *run)
{
    struct error ignored;
    json_t *record = NULL;
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(string_free) char *path = run_log_path(writ_home, run, RECORD);
    if (file_read(path, MESSAGE_MAX_BYTES, &text, &ignored) < 0 ||
        json_parse(buf_span(&text), &record, &ignored) < 0 || !json_is_object(record)) {
        json_free(&record);
        return json_object();
    }
    return record;
}

static bool has_place(const json_t *record, const char *key, const char *place)
{
    CLEANUP(string_free) char *recorded = json_to_bytes(json_object_get(record, key));
    return recorded && strcmp(recorded, place) == 0;
}

/* Whoever reaches a run can type in it, and so do all that it can. */
static bool is_within(const char *writ_home, const char *run, const struct outer_run *outer)
{
    struct error ignored;
    CLEANUP(json_free) json_t *record = read_record(writ_home, run);
    CLEANUP(strings_done) struct strings tokens = {0};
    return json_get_strings(record, "tokens", REQUIRED, &tokens, &ignored) == 0 &&
           strings_contain(&tokens, outer->token_id) &&
           json_is_true(json_object_get(record, "sandboxed")) &&
           has_place(record, "repo", outer->repo) && has_place(record, "home", outer->home);
}

static int find(const char *writ_home, const char *id, const struct outer_run *outer, char **out,
                struct error *err)
{
    CLEANUP(string_free) char *directory = path_join(writ_home, RUN_LOGS);
    CLEANUP(strings_done) struct strings names = {0};
    CLEANUP(strings_done) struct strings found = {0};
    if (directory_list(directory, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count && id[0]; i++) {
        CLEANUP(string_free) char *run = xstrndup(names.items[i], strcspn(names.items[i], "."));
        if (text_starts_with(run, id) && strcmp(names.items[i] + strlen(run), RUN_LOG) == 0 &&
            (!outer || is_within(writ_home, run, outer)))
            strings_add(&found, run);
    }
    if (found.count > 1)
        return error_set(err, ERR_USAGE, "%zu runs start with %s; give more of the id", found.count,
                         id);
    if (found.count == 0)
        return error_set(
            err, ERR_NOT_FOUND,
            "there is no log of a run \"%.100s\"%s\n  only a run that was started on this "
            "machine with --detach has one",
            id, outer ? " of this token or its descendants, in a sandbox in this repository" : "");
    *out = xstrdup(found.items[0]);
    return 0;
}

int run_log_open(const char *id, const struct outer_run *outer, struct run_log *out,
                 struct error *err)
{
    CLEANUP(string_free) char *writ_home = NULL;
    CLEANUP(string_free) char *run = NULL;
    if (home_of_writ(&writ_home, err) < 0 || find(writ_home, id, outer, &run, err) < 0)
        return -1;
    CLEANUP(string_free) char *path = run_log_path(writ_home, run, RUN_LOG);
    CLEANUP(string_free) char *socket = run_log_path(writ_home, run, RUN_LOG_SOCKET);
    if ((out->file = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        return error_errno(err, "cannot open %s", path);

    /* In this order: a run stops listening only once its record is whole. */
    struct error is_over;
    out->socket = unix_socket_connect(socket, &is_over);
    out->record = read_record(writ_home, run);
    json_put(out->record, "run", json_bytes(run));
    return 0;
}

int run_log_fetch(int channel, const char *id, struct run_log *out, struct error *err)
{
    CLEANUP(message_done) struct message message = {0};
    channel_send(channel, "log", json_pack("{s:o}", "run", json_bytes(id)));
    if (channel_receive(channel, &message, err) < 0)
        return -1;
    *out = (struct run_log){message_take_fd(&message, 0), message_take_fd(&message, 1),
                            TAKE(message.body)};
    return 0;
}

void run_log_serve(int channel, const json_t *request, const struct outer_run *outer)
{
    struct error err;
    CLEANUP(run_log_done) struct run_log log = RUN_LOG_INIT;
    if (run_log_open(json_peek_text(request, "run"), outer, &log, &err) < 0)
        channel_send_error(channel, &err);
    else
        channel_send_fds(channel, "log", TAKE(log.record), (int[]){log.file, log.socket},
                         log.socket < 0 ? 1 : 2);
}

void run_log_done(struct run_log *log)
{
    fd_close(&log->file);
    fd_close(&log->socket);
    json_free(&log->record);
}
