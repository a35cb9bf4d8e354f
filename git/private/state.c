#include "git/private/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/repo/optional.h"
#include "git/repo/stamp.h"

#define ID_FILE "writ-id"
#define ID_BYTES 16

struct worktree *worktree_new(const struct worktree_options *options)
{
    struct worktree *worktree = xcalloc(1, sizeof(*worktree));
    worktree->backend = options->backend;
    worktree->notice = options->notice;
    worktree->context = options->context;
    worktree->only_looks = options->only_looks;
    worktree->user = options->user;
    worktree->common_fd = worktree->admin_fd = worktree->private_fd = worktree->state_fd = -1;
    worktree->lock = worktree->live = worktree->users = -1;
    return worktree;
}

void worktree_tie(struct worktree *worktree, const struct checkout *checkout)
{
    const struct checkouts *all = &worktree->checkouts;
    const struct checkout *main_checkout = checkouts_main(all);
    worktree->layout.repo = worktree->repo = all->items[0].root;
    worktree->layout.main = main_checkout ? main_checkout->root : NULL;
    worktree->common = all->items[0].admin;
    worktree->name = checkout->name;
    worktree->admin = checkout->admin;
    worktree->layout.root = xstrdup(checkout->root);
    worktree->layout.has_git = checkout->admin != NULL;
}

bool worktree_is_bare(const struct worktree *worktree)
{
    return worktree->checkouts.is_bare && strcmp(worktree->admin, worktree->common) == 0;
}

void worktree_free(struct worktree **worktree)
{
    struct worktree *freed = TAKE(*worktree);
    if (!freed)
        return;
    fd_close(&freed->live);
    fd_close(&freed->users);
    fd_close(&freed->common_fd);
    fd_close(&freed->admin_fd);
    fd_close(&freed->private_fd);
    fd_close(&freed->state_fd);
    record_done(&freed->record);
    cache_done(&freed->cache);
    checkouts_done(&freed->checkouts);
    modules_done(&freed->modules);
    strings_done(&freed->obeyed_in_modules);
    strings_done(&freed->layout.foreign);
    strings_done(&freed->layout.guarded);
    free(freed->layout.root);
    free(freed->layout.state);
    free(freed->layout.home);
    free(freed->private);
    free(freed->id);
    free(freed);
}

static int wait_for_lock(int fd, int kind, struct error *err)
{
    while (flock(fd, kind) < 0)
        if (errno != EINTR)
            return error_errno(err, "cannot lock the worktree");
    return 0;
}

static int open_lock(const struct worktree *worktree, const char *name, struct error *err)
{
    CLEANUP(string_free) char *path = path_join(worktree->layout.state, name);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 ? error_errno(err, "cannot open %s", path) : fd;
}

int state_lock_repository(const char *common, struct error *err)
{
    CLEANUP(fd_close) int fd = directory_open(common, err);
    return fd < 0 || wait_for_lock(fd, LOCK_EX, err) < 0 ? -1 : TAKE_FD(fd);
}

static char *state_path(const char *writ_home, const char *id)
{
    return xasprintf("%s/worktrees/%s", writ_home, id);
}

static int make_state(struct worktree *worktree, const char *writ_home, struct error *err)
{
    worktree->layout.state = state_path(writ_home, worktree->id);
    worktree->layout.home = path_join(worktree->layout.state, "home");
    return directory_make(worktree->layout.home, err);
}

static char *plain_id(const char *root)
{
    struct stamp stamp;
    stamp_start(&stamp);
    stamp_add_text(&stamp, root);
    return stamp_finish(&stamp);
}

int state_open_plain(struct worktree *worktree, const char *writ_home, struct error *err)
{
    worktree->id = plain_id(worktree->layout.root);
    return make_state(worktree, writ_home, err);
}

char *state_read_id(const char *admin)
{
    CLEANUP(string_free) char *id = checkout_read_line(admin, ID_FILE, "");
    bool valid = id && strlen(id) == 2UL * ID_BYTES && !id[strspn(id, "0123456789abcdef")];
    return valid ? TAKE(id) : NULL;
}

char *state_find(const char *writ_home, const char *root)
{
    struct error ignored;
    CLEANUP(string_free) char *admin = NULL;
    if (checkout_admin(root, &admin, &ignored) < 0)
        return NULL;
    CLEANUP(string_free) char *id = admin ? state_read_id(admin) : plain_id(root);
    return id ? state_path(writ_home, id) : NULL;
}

int state_read_checkouts(const struct worktree_options *options, struct checkouts *out,
                         struct error *err)
{
    if (checkouts_read(options->repo, out, err) < 0)
        return -1;
    if (!optional_equal(out->items[0].admin, options->repo) || checkouts_have_worktree(out))
        return 0;
    CLEANUP(string_free) char *above = xstrdup(options->repo);
    for (char *slash; (slash = strrchr(above, '/')); *slash = '\0') {
        CLEANUP(string_free) char *state = state_find(options->writ_home, above);
        if (state && checkout_has(state, "."))
            return error_set(
                err, ERR_DENIED,
                "%s looks like a bare clone, but runs work in %s and could have made it\n"
                "  if it is yours, give it a first worktree with `git worktree add`",
                options->repo, above);
    }
    return 0;
}

/* Sets the worktree's id and loads its record, unless it has no id of its own yet. */
static int adopt_id(struct worktree *worktree, const char *writ_home, struct error *err)
{
    CLEANUP(string_free) char *id = state_read_id(worktree->admin);
    if (!id)
        return 0;
    CLEANUP(string_free) char *state = state_path(writ_home, id);
    if (record_load(state, &worktree->record, err) < 0)
        return -1;

    /* A repository that moved keeps its state; a copy of one must not share it. */
    const char *owner = worktree->record.admin;
    CLEANUP(string_free)
    char *owner_id = owner && strcmp(owner, worktree->admin) != 0 ? state_read_id(owner) : NULL;
    if (!optional_equal(owner_id, id))
        worktree->id = TAKE(id);
    return 0;
}

static int assign_id(struct worktree *worktree, const char *writ_home, struct error *err)
{
    CLEANUP(fd_close) int lock = state_lock_repository(worktree->common, err);
    if (lock < 0 || adopt_id(worktree, writ_home, err) < 0)
        return -1;
    if (worktree->id)
        return 0;
    unsigned char random[ID_BYTES];
    char id[2 * ID_BYTES + 1];
    randombytes_buf(random, sizeof(random));
    worktree->id = xstrdup(sodium_bin2hex(id, sizeof(id), random, sizeof(random)));
    CLEANUP(string_free) char *path = path_join(worktree->admin, ID_FILE);
    return file_replace(path, span_of(id), FILE_DURABLE, err);
}

int state_open(struct worktree *worktree, const char *writ_home, struct error *err)
{
    if ((!worktree->id && adopt_id(worktree, writ_home, err) < 0) ||
        (!worktree->id && assign_id(worktree, writ_home, err) < 0) ||
        make_state(worktree, writ_home, err) < 0)
        return -1;
    worktree->private = path_join(worktree->layout.state, "git");
    /* A command cannot replace the directory, which is a mount, but it can change its mode. */
    if (faccessat(AT_FDCWD, worktree->private, R_OK | W_OK | X_OK, 0) < 0 &&
        chmod(worktree->private, 0700) < 0 && directory_make(worktree->private, err) < 0)
        return -1;
    return worktree_reopen(worktree, err);
}

int worktree_reopen(struct worktree *worktree, struct error *err)
{
    const char *const paths[] = {worktree->common, worktree->admin, worktree->private,
                                 worktree->layout.state};
    int *const fds[] = {&worktree->common_fd, &worktree->admin_fd, &worktree->private_fd,
                        &worktree->state_fd};
    for (size_t i = 0; i < COUNT(fds); i++) {
        *fds[i] = directory_open(paths[i], err);
        if (*fds[i] < 0)
            return -1;
    }
    return 0;
}

int state_locked(struct worktree *worktree,
                 int (*step)(struct worktree *worktree, void *argument, struct error *err),
                 void *argument, struct error *err)
{
    const char *state = worktree->layout.state;
    CLEANUP(fd_close) int lock = open_lock(worktree, "lock", err);
    if (lock < 0 || wait_for_lock(lock, LOCK_EX, err) < 0 ||
        record_load(state, &worktree->record, err) < 0)
        return -1;
    cache_load(state, &worktree->cache);
    worktree->cache_changed = false;

    worktree->lock = lock;
    int result = step(worktree, argument, err);
    worktree->lock = -1;
    return result == 0 && worktree->cache_changed ? cache_save(state, &worktree->cache, err)
                                                  : result;
}

/* Each kind of user locks a byte. That is apart from flock(), and also ends with the descriptor. */
static int add_user(const struct worktree *worktree, int file, struct error *err)
{
    struct flock own = {F_RDLCK, SEEK_SET, worktree->user, .l_len = 1};
    return fcntl(file, F_OFD_SETLK, &own) < 0
               ? error_errno(err, "cannot lock %s", worktree->layout.state)
               : 0;
}

static bool has_user(int file, enum worktree_user user)
{
    struct flock other = {F_WRLCK, SEEK_SET, user, .l_len = 1};
    return fcntl(file, F_OFD_GETLK, &other) < 0 || other.l_type != F_UNLCK;
}

int state_sign_in(struct worktree *worktree, struct error *err)
{
    worktree->users = open_lock(worktree, "users", err);
    return worktree->users < 0 ? -1 : add_user(worktree, worktree->users, err);
}

bool state_has_only_idle_sessions(const struct worktree *worktree)
{
    CLEANUP(fd_close) int users = openat(worktree->state_fd, "users", O_RDWR | O_CLOEXEC);
    return has_user(users, USER_SESSION) && !has_user(users, USER_RUN) &&
           !has_user(users, USER_COMMAND);
}

int state_join(struct worktree *worktree, enum company *out, struct error *err)
{
    if (worktree->live < 0)
        worktree->live = open_lock(worktree, "live", err);
    if (worktree->live < 0)
        return -1;
    *out = has_user(worktree->live, USER_RUN)       ? COMPANY_RUNS
           : has_user(worktree->live, USER_COMMAND) ? COMPANY_COMMANDS
                                                    : COMPANY_NONE;
    if (add_user(worktree, worktree->live, err) < 0)
        return -1;
    return wait_for_lock(worktree->live, LOCK_SH, err);
}

int state_keep_runs_out(const struct worktree *worktree)
{
    CLEANUP(fd_close) int lock = open(worktree->layout.state, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return flock(lock, LOCK_EX | LOCK_NB) < 0 ? -1 : TAKE_FD(lock);
}

bool state_is_live(const struct worktree *worktree)
{
    CLEANUP(fd_close) int live = openat(worktree->state_fd, "live", O_RDWR | O_CLOEXEC);
    if (live >= 0 && flock(live, LOCK_EX | LOCK_NB) < 0)
        return true;
    CLEANUP(fd_close) int no_runs = state_keep_runs_out(worktree);
    return no_runs < 0;
}

int state_write_mounted(const struct worktree *worktree, const char *name, const char *text,
                        struct error *err)
{
    CLEANUP(string_free) char *path = path_join(worktree->layout.state, name);
    CLEANUP(buf_done) struct buf old = {0};
    if (file_read(path, strlen(text), &old, err) == 0 && span_equals(buf_span(&old), text))
        return 0;
    return file_replace(path, span_of(text), FILE_CACHED, err);
}

void state_remember(struct worktree *worktree, char **slot, const char *value)
{
    optional_set(slot, value);
    worktree->cache_changed = true;
}

void state_notice(const struct worktree *worktree, const char *format, ...)
{
    char message[2 * ERROR_MAX_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    if (worktree->notice)
        worktree->notice(worktree->context, message);
}

const char *private_inside(const struct worktree *worktree)
{
    if (worktree->inside)
        return worktree->inside;
    return strcmp(worktree->admin, worktree->common) == 0 ? worktree->admin : PRIVATE_LINKED_INSIDE;
}

const char *worktree_object_format(const struct worktree *worktree)
{
    const char *format = worktree->cache.settings.object_format;
    return format ? format : "sha1";
}
