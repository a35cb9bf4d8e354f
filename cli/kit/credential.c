#include "cli/kit/credential.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/formats/document.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/kit/autostart.h"
#include "client/login.h"
#include "executor/lease/possession.h"
#include "tokens/token.h"

/* Room for the longest token, and for white space. */
#define TOKEN_FILE_MAX_BYTES (2UL * TOKEN_MAX_BYTES)

static int extract(struct span text, const char *source, char **out, struct error *err)
{
    struct span token = span_trim(text);
    if (token.len == 0)
        return error_set(err, ERR_NO_TOKEN,
                         "%s is empty; did the `writ token mint` that was to fill it fail?",
                         source);
    if (token.len > TOKEN_MAX_BYTES)
        return error_set(err, ERR_MALFORMED, "%s is not a token: it exceeds %d bytes", source,
                         TOKEN_MAX_BYTES);
    for (const char *at = token.data; at < token.data + token.len; at++) {
        if (*at > ' ' && *at < 0x7f && !strchr("{\"'", *at))
            continue;
        int result = document_fault(text, (size_t)(at - text.data),
                                    "expected one token and nothing else, as `writ token mint` "
                                    "prints it without --json",
                                    err);
        error_format(err, ERR_MALFORMED, "%s: %s", source, err->message);
        return result;
    }
    *out = span_dup(token);
    return 0;
}

int credential_from_file(const char *path, char **out, struct error *err)
{
    CLEANUP(buf_wipe) struct buf text = {0};
    if (document_read_text(path, TOKEN_FILE_MAX_BYTES, &text, err) < 0)
        return -1;
    return extract(buf_span(&text), document_name(path), out, err);
}

int credential_from_variable(const char *value, char **out, struct error *err)
{
    return extract(span_of(value), "$WRIT_TOKEN", out, err);
}

int credential_from_terminal(char **out, struct error *err)
{
    char *typed = getpass("Paste the token (it is not shown): ");
    if (!typed || !typed[0])
        return error_set(err, ERR_NO_TOKEN, "no token was given");
    int result = extract(span_of(typed), "the pasted text", out, err);
    explicit_bzero(typed, strlen(typed));
    return result;
}

static char *real_socket_directory(const struct client *client)
{
    const char *url = client_url(client);
    if (!text_starts_with(url, "unix:") || strcmp(path_name(url), HOME_SOCKET) != 0)
        return NULL;
    CLEANUP(string_free) char *directory = path_parent(url + strlen("unix:"));
    return realpath(directory, NULL);
}

/* A link may lead elsewhere by the time it is used, so `client` then takes the direct way. */
static bool settle_on_local(struct client *client, const struct client *local)
{
    if (strcmp(client_url(client), client_url(local)) == 0)
        return true;
    CLEANUP(string_free) char *first = real_socket_directory(client);
    CLEANUP(string_free) char *second = real_socket_directory(local);
    if (!first || !second || strcmp(first, second) != 0)
        return false;
    client_redirect(client, client_destination(local));
    return true;
}

static int read_admin_token(char **out, struct error *err)
{
    CLEANUP(string_free) char *home = NULL;
    if (home_of_writ(&home, err) < 0)
        return -1;
    CLEANUP(string_free) char *path = path_join(home, HOME_ADMIN_TOKEN);
    return credential_from_file(path, out, err);
}

static int read_login_token(char **out, struct error *err)
{
    CLEANUP(login_done) struct login login = {0};
    if (login_read(&login, err) < 0)
        return -1;
    return extract(span_of(login.token ? login.token : ""), LOGIN_FILE, out, err);
}

static bool listens_at(struct client *local, const char *token, const char *url)
{
    struct error ignored;
    struct client_request request = {.method = "GET", .path = "/v1/server", .bearer = token};
    CLEANUP(json_free) json_t *server = NULL;
    CLEANUP(strings_done) struct strings listeners = {0};
    return client_call(local, &request, &server, &ignored) == 0 &&
           json_get_strings(server, "listen", OPTIONAL, &listeners, &ignored) == 0 &&
           strings_contain(&listeners, url);
}

static int reach(struct client *client, bool may_start, struct error *err)
{
    if (client_connect(client, err) == 0)
        return 0;
    const char *setting = getenv("WRIT_AUTOSTART");
    if (may_start && setting && strcmp(setting, "0") == 0)
        return error_set(err, ERR_UNREACHABLE,
                         "no server answers at %s, and WRIT_AUTOSTART=0 forbids starting one\n"
                         "  start it with `writd`",
                         client_url(client));
    return may_start ? autostart_server(client, err) : -1;
}

int credential_of_admin(struct client *client, bool may_start, char **out, struct error *err)
{
    const struct destination *destination = client_destination(client);
    if (destination->logged_in)
        return read_login_token(out, err);

    CLEANUP(destination_done) struct destination here = {0};
    if (destination_local(&here, err) < 0)
        return -1;
    here.pinned = destination->pinned;
    CLEANUP(client_free) struct client *local = client_new(&here, possession_prove);
    bool is_local = settle_on_local(client, local);
    if (reach(client, may_start && is_local && !here.pinned, err) < 0)
        return -1;
    if (is_local)
        return read_admin_token(out, err);

    CLEANUP(secret_free) char *token = NULL;
    if (read_admin_token(&token, err) < 0 || !listens_at(local, token, client_url(client)))
        return error_set(err, ERR_NO_TOKEN,
                         "no token for %s: admin.token goes only to the server of this $WRIT_HOME\n"
                         "  run `writ login`, pass --token-file FILE or set WRIT_TOKEN",
                         client_url(client));
    *out = TAKE(token);
    return 0;
}
