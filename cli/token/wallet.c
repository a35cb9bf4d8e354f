#include "cli/token/wallet.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/pattern/name.h"
#include "tokens/token.h"

#define SUFFIX ".jwt"

int wallet_path(const char *name, char **out, struct error *err)
{
    size_t len = strspn(name, NAME_ALNUM);
    if (len == 0 || len > NAME_MAX_BYTES || name[len])
        return error_set(err, ERR_USAGE, "a token's id is letters and digits");
    CLEANUP(string_free) char *home = NULL;
    if (home_of_writ_prepare(&home, err) < 0)
        return -1;
    CLEANUP(string_free) char *directory = path_join(home, "agents");
    if (directory_make(directory, err) < 0)
        return -1;
    *out = xasprintf("%s/%s" SUFFIX, directory, name);
    return 0;
}

int wallet_get(const char *path, char **out, struct error *err)
{
    CLEANUP(buf_wipe) struct buf text = {0};
    if (file_read(path, TOKEN_MAX_BYTES, &text, err) < 0)
        return -1;
    *out = buf_take(&text);
    return 0;
}

bool wallet_has_expired(const char *token)
{
    struct error ignored;
    CLEANUP(claims_done) struct claims claims = {0};
    return token_peek(span_of(token), &claims, &ignored) < 0 || claims.expires_s <= clock_now_s();
}

/* A file is dated at its token's expiry, so that only those which are due need be read. */
static void sweep(const char *directory)
{
    struct error ignored;
    CLEANUP(strings_done) struct strings names = {0};
    if (directory_list(directory, &names, &ignored) < 0)
        return;
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *path = path_join(directory, names.items[i]);
        CLEANUP(secret_free) char *token = NULL;
        struct stat status;
        if (text_ends_with(path, SUFFIX) && stat(path, &status) == 0 &&
            status.st_mtime <= clock_now_s() && wallet_get(path, &token, &ignored) == 0 &&
            wallet_has_expired(token))
            unlink(path);
    }
}

int wallet_put(const char *path, const char *token, struct error *err)
{
    CLEANUP(secret_free) char *held = NULL;
    if (wallet_get(path, &held, err) == 0 && strcmp(held, token) == 0)
        return 0;
    CLEANUP(string_free) char *directory = path_parent(path);
    sweep(directory);
    if (file_replace(path, span_of(token), FILE_CACHED, err) < 0)
        return -1;
    struct error undated;
    CLEANUP(claims_done) struct claims claims = {0};
    if (token_peek(span_of(token), &claims, &undated) == 0)
        utimensat(AT_FDCWD, path, (struct timespec[]){{0, UTIME_OMIT}, {claims.expires_s, 0}}, 0);
    return 0;
}
