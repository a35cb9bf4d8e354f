#include "server/confinement/files.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/system/landlock_abi.h"
#include "server/confinement/sanitizer.h"
#include "server/server.h"

enum {
    READ = FS_READ_FILE,
    BROWSE = FS_READ_FILE | FS_READ_DIR,
    CONNECT = FS_RESOLVE_UNIX,
    REPORT = FS_MAKE_FILE | FS_WRITE_FILE | FS_TRUNCATE,
    KEEP = BROWSE | REPORT | FS_REMOVE_FILE | FS_MAKE_SOCKET | CONNECT,
};

static const struct {
    const char *path;
    uint64_t rights;
} system_paths[] = {
    /* Libraries that are loaded late: libcurl's, and those that look up names. */
    {"/usr", BROWSE},
    {"/lib", BROWSE},
    {"/lib64", BROWSE},
    {"/nix/store", BROWSE},
    {"/gnu/store", BROWSE},
    /* A rule on resolv.conf or hosts alone would end when the file is replaced. */
    {"/etc", BROWSE},
    {"/var/lib/ca-certificates", BROWSE},
    {"/run/NetworkManager", READ},
    {"/run/resolvconf", READ},
    {"/run/systemd/resolve", READ | CONNECT},
    {"/run/avahi-daemon", CONNECT},
    {"/run/nscd", CONNECT},
    {"/dev/null", READ},
    {"/dev/random", READ},
    {"/dev/urandom", READ},
    {"/proc/sys/crypto", READ},
    {"/proc/sys/kernel/random/boot_id", READ},
    {"/sys/devices/system/cpu/online", READ},
};

/* Keeps its first failure, so that the list of what is allowed reads as one. */
struct ruleset_builder {
    int fd;
    int result;
    struct error *err;
};

/* A path that is NULL, or cannot be reached anyway, needs no rule. */
static void allow(struct ruleset_builder *rules, const char *path, uint64_t rights)
{
    CLEANUP(fd_close) int fd = path ? open(path, O_PATH | O_CLOEXEC) : -1;
    if (!path || rules->result < 0 ||
        (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES || errno == ELOOP)))
        return;
    /* EBADFD is for a pipe, such as /dev/fd/63, which Landlock does not govern. */
    if (fd < 0 || (landlock_ruleset_add(rules->fd, fd, rights) < 0 && errno != EBADFD))
        rules->result = error_errno(rules->err, "cannot add a Landlock rule for %s", path);
}

static void allow_each(struct ruleset_builder *rules, const struct strings *paths, uint64_t rights)
{
    for (size_t i = 0; i < paths->count; i++)
        allow(rules, paths->items[i], rights);
}

static void allow_parent(struct ruleset_builder *rules, const char *path, uint64_t rights)
{
    CLEANUP(string_free) char *parent = path ? path_parent(path) : NULL;
    allow(rules, parent, rights);
}

/* A rule holds for one inode, and such a file is renewed by moving another, or a link, there. */
static void allow_renewed(struct ruleset_builder *rules, const char *path)
{
    CLEANUP(string_free) char *target = path ? realpath(path, NULL) : NULL;
    allow_parent(rules, path, READ);
    allow_parent(rules, target, READ);
}

static void allow_search_path(struct ruleset_builder *rules, const char *variable)
{
    const char *value = setting_of(variable);
    struct span rest = span_of(value ? value : "");
    for (struct span piece; span_next(&rest, ':', &piece);) {
        CLEANUP(string_free) char *directory = span_dup(piece);
        allow(rules, directory, BROWSE);
    }
}

/* Wherever the libraries so far came from, the later ones may too. */
static int allow_neighbours(struct dl_phdr_info *library, size_t size, void *rules)
{
    (void)size;
    if (library->dlpi_name[0] == '/')
        allow_parent(rules, library->dlpi_name, READ);
    return 0;
}

static void allow_parent_unless_home(struct ruleset_builder *rules, const char *path,
                                     const char *home)
{
    CLEANUP(string_free) char *parent = path ? path_parent(path) : NULL;
    CLEANUP(string_free) char *real = parent ? realpath(parent, NULL) : NULL;
    if (real && !(home && path_below(real, home)))
        allow(rules, real, READ);
}

/* It is often a file in the user's home, and is set for every program with no thought of this. */
static void allow_authorities(struct ruleset_builder *rules, const char *user_home)
{
    const char *path = setting_of("SSL_CERT_FILE");
    CLEANUP(string_free) char *target = path ? realpath(path, NULL) : NULL;
    allow(rules, path, READ);
    allow_parent_unless_home(rules, path, user_home);
    allow_parent_unless_home(rules, target, user_home);
}

static void allow_system(struct ruleset_builder *rules)
{
    for (size_t i = 0; i < COUNT(system_paths); i++)
        allow(rules, system_paths[i].path, system_paths[i].rights);
    dl_iterate_phdr(allow_neighbours, rules);
    allow_search_path(rules, "LD_LIBRARY_PATH");
    allow(rules, "/etc/resolv.conf", READ); /* it may be a link to anywhere */
    allow_search_path(rules, "SSL_CERT_DIR");
}

static void allow_sanitizer(struct ruleset_builder *rules)
{
    CLEANUP(strings_done) struct strings logs = {0};
    sanitizer_list_logs(&logs);
    for (size_t i = 0; i < logs.count; i++)
        allow_parent(rules, logs.items[i], REPORT);
    allow(rules, "/proc", BROWSE);
    allow(rules, "/proc/self/exe", READ);
}

static void allow_store(struct ruleset_builder *rules, const struct store_needs *needs)
{
    for (size_t i = 0; i < needs->named.count; i++)
        allow_renewed(rules, needs->named.items[i]);
    allow_each(rules, &needs->paths, BROWSE);
    allow_each(rules, &needs->socket_directories, CONNECT);
}

int files_restrict(const struct server *server, struct error *err)
{
    CLEANUP(store_needs_done) struct store_needs needs = {0};
    store_list_needs(server->store, server->user_home, &needs);
    CLEANUP(fd_close)
    int fd =
        landlock_ruleset_new(SCOPE_SIGNAL | (needs.abstract_socket ? 0 : SCOPE_ABSTRACT_SOCKET));
    if (fd < 0)
        return error_errno(err, "cannot create a Landlock ruleset");

    struct ruleset_builder rules = {fd, .err = err};
    allow(&rules, server->home, KEEP);
    allow_renewed(&rules, server->options.tls_cert);
    allow_renewed(&rules, server->options.tls_key);
    allow_renewed(&rules, server->managed_path);
    allow_store(&rules, &needs);
    allow_system(&rules);
    allow_authorities(&rules, server->user_home);
    if (sanitizer_is_linked())
        allow_sanitizer(&rules);
    if (rules.result < 0)
        return -1;
    return landlock_ruleset_enforce(fd) < 0 ? error_errno(err, "cannot enforce Landlock") : 0;
}
