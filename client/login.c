#include "client/login.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/json.h"
#include "base/path.h"

#define LOGIN_MAX_BYTES (4 << 20)

static char *login_path(struct error *err)
{
    CLEANUP(string_free) char *home = NULL;
    return home_of_writ(&home, err) < 0 ? NULL : path_join(home, LOGIN_FILE);
}

int login_read(struct login *out, struct error *err)
{
    /* Without a home that can be entered, as inside a sandbox, nobody has logged in. */
    CLEANUP(string_free) char *path = login_path(err);
    if (!path || access(path, F_OK) < 0)
        return 0;
    CLEANUP(buf_wipe) struct buf text = {0};
    CLEANUP(json_free) json_t *saved = NULL;
    if (file_read(path, LOGIN_MAX_BYTES, &text, err) == 0 &&
        json_parse(buf_span(&text), &saved, err) == 0 &&
        json_get_text(saved, "url", REQUIRED, &out->urls, err) == 0 &&
        json_get_text(saved, "ca", OPTIONAL, &out->authorities, err) == 0 &&
        json_get_text(saved, "token", REQUIRED, &out->token, err) == 0)
        return 0;
    /* Not the parser's words, which may quote the token. */
    return error_set(err, ERR_USAGE, "%s is damaged or unreadable; run `writ logout`", path);
}

int login_save(const struct login *login, struct error *err)
{
    CLEANUP(string_free) char *home = NULL;
    if (home_of_writ_prepare(&home, err) < 0)
        return -1;
    CLEANUP(string_free) char *path = path_join(home, LOGIN_FILE);
    CLEANUP(json_free) json_t *saved = json_object();
    json_put(saved, "url", json_bytes(login->urls));
    json_put(saved, "ca", json_bytes(login->authorities));
    json_put(saved, "token", json_bytes(login->token));
    CLEANUP(buf_wipe) struct buf text = {0};
    json_write_pretty(&text, saved);
    return file_replace(path, buf_span(&text), FILE_DURABLE, err);
}

int login_remove(bool *existed, struct error *err)
{
    CLEANUP(string_free) char *path = login_path(err);
    if (!path)
        return -1;
    *existed = unlink(path) == 0;
    return *existed || errno == ENOENT ? 0 : error_errno(err, "cannot remove %s", path);
}

void login_done(struct login *login)
{
    string_free(&login->urls);
    string_free(&login->authorities);
    secret_free(&login->token);
}
