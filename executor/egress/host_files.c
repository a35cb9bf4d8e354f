#include "executor/egress/host_files.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "executor/manifest/environment.h"

#define HOSTS "/etc/hosts"
#define FILE_MAX_BYTES (64 << 20)
#define MAX_LINKS 8
#define AUTHORITIES MANIFEST_RUNTIME "/authorities"

static const char *const authority_variables[] = {
    "SSL_CERT_FILE",      "SSL_CERT_DIR",      "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",    "GIT_SSL_CAINFO",
    "PIP_CERT",           "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE",
    "NIX_SSL_CERT_FILE",  "DENO_CERT",         "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
};

/* Where the path leads inside. A link to /run is common, and there the sandbox has nothing yet. */
static char *follow_inside(const char *start)
{
    char *path = xstrdup(start);
    char text[PATH_MAX];
    for (int links = 0; links < MAX_LINKS && manifest_is_system(path); links++) {
        ssize_t len = readlink(path, text, sizeof(text) - 1);
        if (len < 0)
            break;
        text[len] = '\0';
        CLEANUP(string_free) char *parent = path_parent(path);
        CLEANUP(string_free) char *real = realpath(parent, NULL);
        CLEANUP(string_free)
        char *target = text[0] == '/' ? xstrdup(text) : path_join(real ? real : parent, text);
        free(path);
        path = path_normalize(target);
    }
    return path;
}

/* A file is named for its contents, so that most runs find it there. Gives its path, or NULL. */
static char *store(const char *directory, struct span contents, struct error *err)
{
    unsigned char hash[crypto_generichash_BYTES_MIN];
    char name[2 * sizeof(hash) + 1];
    crypto_generichash(hash, sizeof(hash), (const unsigned char *)contents.data, contents.len, NULL,
                       0);
    CLEANUP(string_free)
    char *path = path_join(directory, sodium_bin2hex(name, sizeof(name), hash, sizeof(hash)));
    struct stat status;
    if ((stat(path, &status) < 0 || (size_t)status.st_size != contents.len) &&
        (directory_make(directory, err) < 0 || file_replace(path, contents, FILE_CACHED, err) < 0))
        return NULL;
    return TAKE(path);
}

static int cover(struct manifest *manifest, const char *path, const char *directory,
                 struct span contents, char **source, struct error *err)
{
    if (!(*source = store(directory, contents, err)))
        return -1;
    CLEANUP(string_free) char *place = follow_inside(path);
    const struct mount *outer = manifest_find(manifest, manifest->mount_count, place);
    bool is_hosts = outer && (outer->kind == MOUNT_READ || outer->kind == MOUNT_WRITE);
    CLEANUP(string_free) char *real = is_hosts ? realpath(place, NULL) : NULL;
    if (real || !outer)
        manifest_add(manifest, MOUNT_READ, real ? real : place, *source);
    return 0;
}

int host_files_add_resolver(struct manifest *manifest, const char *directory,
                            const struct endpoint *resolver, char **source, struct error *err)
{
    char address[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &resolver->address.s6_addr32[3], address, sizeof(address));
    /* With no search list, each refused name would come again in the machine's own domain. */
    CLEANUP(string_free) char *text = xasprintf("nameserver %s\nsearch invalid\n", address);
    return cover(manifest, "/etc/resolv.conf", directory, span_of(text), source, err);
}

static bool leads_outside(struct span line)
{
    CLEANUP(string_free) char *word = span_dup(span_trim(line));
    word[strcspn(word, " \t#")] = '\0';
    struct endpoint address;
    if (!endpoint_parse(word, 0, &address))
        return false;
    enum address_class class = endpoint_class(&address);
    return class != ADDRESS_LOOPBACK && class != ADDRESS_RESERVED;
}

int host_files_add_hosts(struct manifest *manifest, const char *directory, struct error *err)
{
    CLEANUP(buf_done) struct buf all = {0};
    CLEANUP(buf_done) struct buf kept = {0};
    if (file_read(HOSTS, FILE_MAX_BYTES, &all, err) < 0)
        return 0;
    bool differs = false;
    struct span rest = buf_span(&all);
    for (struct span line; span_next(&rest, '\n', &line);) {
        if (leads_outside(line))
            differs = true;
        else
            buf_printf(&kept, "%.*s\n", (int)line.len, line.data);
    }
    CLEANUP(string_free) char *source = NULL;
    return differs ? cover(manifest, HOSTS, directory, buf_span(&kept), &source, err) : 0;
}

/* The path may lead through a link that a command has planted, so nothing else is passed on. */
static void read_certificates(const char *path, struct buf *out)
{
    CLEANUP(buf_wipe) struct buf all = {0};
    CLEANUP(fd_close) int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    struct error ignored;
    if (file < 0 || fstat(file, &status) < 0 || !S_ISREG(status.st_mode) ||
        fd_read_all(file, FILE_MAX_BYTES, &all, &ignored) < 0)
        return;
    bool within = false;
    struct span rest = buf_span(&all);
    for (struct span line; span_next(&rest, '\n', &line);) {
        line = span_trim(line);
        bool begins = span_equals(line, "-----BEGIN CERTIFICATE-----") ||
                      span_equals(line, "-----BEGIN TRUSTED CERTIFICATE-----");
        if (begins || within) {
            buf_add(out, line.data, line.len);
            buf_add_char(out, '\n');
        }
        within = begins || (within && !span_starts_with(line, "-----"));
    }
}

static int add_authority(struct manifest *manifest, const char *name, const char *real,
                         const char *directory, struct error *err)
{
    if (manifest_is_system(real)) {
        manifest_set_variable(manifest, name, real);
        return 0;
    }
    CLEANUP(buf_done) struct buf certificates = {0};
    read_certificates(real, &certificates);
    if (certificates.len == 0)
        return 0;
    CLEANUP(string_free) char *source = store(directory, buf_span(&certificates), err);
    if (!source)
        return -1;
    CLEANUP(string_free) char *inside = path_join(AUTHORITIES, name);
    manifest_add(manifest, MOUNT_READ, inside, source);
    manifest_set_variable(manifest, name, inside);
    return 0;
}

bool host_files_names_authority(const char *variable)
{
    for (size_t i = 0; i < COUNT(authority_variables); i++)
        if (strcmp(variable, authority_variables[i]) == 0)
            return true;
    return false;
}

int host_files_add_authorities(struct manifest *manifest, const struct grant *grant,
                               const char *directory, struct error *err)
{
    for (size_t i = 0; i < COUNT(authority_variables); i++) {
        const char *name = authority_variables[i];
        const char *value = getenv(name);
        const char *passed = environment_get(&manifest->environment, name);
        CLEANUP(string_free) char *real = value ? realpath(value, NULL) : NULL;
        if (!real || (passed && strcmp(passed, value) != 0) || environment_holds_back(grant, name))
            continue;
        if (add_authority(manifest, name, real, directory, err) < 0)
            return -1;
    }
    return 0;
}
