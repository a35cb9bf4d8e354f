#include "project/trust.h"

#include <errno.h>
#include <sodium.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"

static char *record_path(const char *checkout, const char *writ_home)
{
    unsigned char digest[crypto_hash_sha256_BYTES];
    char name[2 * sizeof(digest) + 1];
    crypto_hash_sha256(digest, (const unsigned char *)checkout, strlen(checkout));
    sodium_bin2hex(name, sizeof(name), digest, sizeof(digest));
    return xconcat(writ_home, "/trust/", name);
}

enum project_trust trust_of(const char *checkout, const char *writ_home, struct span text)
{
    struct error none;
    CLEANUP(string_free) char *path = record_path(checkout, writ_home);
    CLEANUP(buf_done) struct buf trusted = {0};
    if (file_read(path, PROJECT_MAX_BYTES, &trusted, &none) < 0)
        return PROJECT_UNTRUSTED;
    bool same = trusted.len == text.len && memcmp(buf_text(&trusted), text.data, text.len) == 0;
    return same ? PROJECT_TRUSTED : PROJECT_CHANGED;
}

int trust_give(const char *checkout, const char *writ_home, struct span text, struct error *err)
{
    CLEANUP(string_free) char *path = record_path(checkout, writ_home);
    CLEANUP(string_free) char *directory = path_parent(path);
    return directory_make(directory, err) < 0 ? -1 : file_replace(path, text, FILE_DURABLE, err);
}

int trust_withdraw(const char *checkout, const char *writ_home, struct error *err)
{
    CLEANUP(string_free) char *path = record_path(checkout, writ_home);
    if (unlink(path) == 0)
        return file_sync_parent(path, err);
    if (errno == ENOENT)
        return error_set(err, ERR_NOT_FOUND, "no " PROJECT_FILE " is trusted for %s", checkout);
    return error_errno(err, "cannot remove %s", path);
}
