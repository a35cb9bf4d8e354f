#include "cli/swarm/saved_state.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"

#define STATE_FILE "state.json"
#define STATE_MAX_BYTES (256 << 20)

/* A sandbox has no $WRIT_HOME, but a /tmp of its own. */
static int find_parent(char **out, struct error *err)
{
    CLEANUP(string_free) char *home = NULL;
    if (home_of_writ(&home, err) < 0)
        return -1;
    *out = access(home, W_OK) == 0 ? path_join(home, "swarms")
                                   : xasprintf("/tmp/writ-swarms-%u", getuid());
    struct stat status;
    if (directory_make(*out, err) < 0)
        return -1;
    if (text_starts_with(*out, "/tmp/writ-swarms-") &&
        (lstat(*out, &status) < 0 || status.st_uid != getuid()))
        return error_set(err, ERR_DENIED, "%s is another user's; set WRIT_HOME", *out);
    return 0;
}

static int lock(struct saved_state *saved, struct error *err)
{
    saved->lock = open(saved->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (saved->lock < 0)
        return error_errno(err, "cannot open %s", saved->directory);
    if (flock(saved->lock, LOCK_EX | LOCK_NB) < 0)
        return error_set(err, ERR_CONFLICT, "that swarm is still running; see: writ ps");
    return 0;
}

static json_t *current_directory(void)
{
    CLEANUP(string_free) char *here = getcwd(NULL, 0);
    return json_bytes(here);
}

int saved_state_create(const char *plan, struct saved_state *out, struct error *err)
{
    CLEANUP(string_free) char *parent = NULL;
    if (find_parent(&parent, err) < 0)
        return -1;
    char stamp[32];
    struct tm now;
    strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&(time_t){time(NULL)}, &now));
    out->directory = xasprintf("%s/%s-XXXXXX", parent, stamp);
    if (!mkdtemp(out->directory))
        return error_errno(err, "cannot create a directory for logs in %s", parent);
    out->root = json_pack("{s:o, s:o, s:{}}", "directory", current_directory(), "plan",
                          json_bytes(plan), "workers");
    return lock(out, err);
}

/* NULL for a directory that has none, as one of 0.1.0. */
static json_t *read_state(const char *directory, double *saved_s)
{
    struct error none;
    struct stat status;
    json_t *state = NULL;
    CLEANUP(string_free) char *path = path_join(directory, STATE_FILE);
    CLEANUP(buf_done) struct buf text = {0};
    if (stat(path, &status) < 0 || file_read(path, STATE_MAX_BYTES, &text, &none) < 0 ||
        json_parse(buf_span(&text), &state, &none) < 0)
        return NULL;
    *saved_s = (double)status.st_mtime + (double)status.st_mtim.tv_nsec / 1e9;
    return state;
}

int saved_state_find(const char *plan, struct saved_state *out, struct error *err)
{
    CLEANUP(string_free) char *parent = NULL;
    CLEANUP(strings_done) struct strings names = {0};
    if (find_parent(&parent, err) < 0 || directory_list(parent, &names, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *here = current_directory();
    CLEANUP(json_free) json_t *wanted = json_bytes(plan);
    double latest_s = 0;
    for (size_t i = 0; i < names.count; i++) {
        double saved_s = 0;
        CLEANUP(string_free) char *directory = path_join(parent, names.items[i]);
        CLEANUP(json_free) json_t *state = read_state(directory, &saved_s);
        if (saved_s < latest_s || !json_is_object(json_object_get(state, "workers")) ||
            !json_equal(json_object_get(state, "directory"), here) ||
            (plan && !json_equal(json_object_get(state, "plan"), wanted)))
            continue;
        latest_s = saved_s;
        saved_state_done(out);
        *out = (struct saved_state){TAKE(directory), -1, TAKE(state)};
    }
    if (!out->root)
        return error_set(err, ERR_USAGE,
                         "no swarm%s was started in this directory, so there is none to resume",
                         plan ? " with that plan" : "");
    return lock(out, err);
}

int saved_state_write(const struct saved_state *saved, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(saved->directory, STATE_FILE);
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, saved->root);
    return file_replace(path, buf_span(&text), FILE_DURABLE, err);
}

json_t *saved_state_entry(const struct saved_state *saved, const char *actor)
{
    json_t *workers = json_object_get(saved->root, "workers");
    if (!json_is_object(json_object_get(workers, actor)))
        json_put(workers, actor, json_object());
    return json_object_get(workers, actor);
}

void saved_state_done(struct saved_state *saved)
{
    string_free(&saved->directory);
    fd_close(&saved->lock);
    json_free(&saved->root);
}
