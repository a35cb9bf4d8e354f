#include "cli/server/secrets.h"

#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/formats/document.h"
#include "base/text.h"

#define INPUT_MAX_BYTES 16384
#define TERMINAL_LINE_BYTES 4095

/* The interrupt key ends the line in place of the process, so that echo always comes back. */
static int prompt(const char *name, struct termios modes, struct buf *out, struct error *err)
{
    struct termios quiet = modes;
    quiet.c_lflag &= ~(tcflag_t)(ECHO | ISIG);
    quiet.c_cc[VEOL] = modes.c_cc[VINTR];
    if (tcsetattr(STDIN_FILENO, TCSAFLUSH, &quiet) < 0)
        return error_errno(err, "cannot hide what is typed; pipe the key in");
    text_print(stderr, "Key for %s (not shown): ", name);
    char byte = 0;
    while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n' && byte != (char)quiet.c_cc[VEOL])
        buf_add_char(out, byte);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &modes);
    fputc('\n', stderr);
    if (out->len >= TERMINAL_LINE_BYTES)
        return error_set(err, ERR_USAGE, "a terminal cuts so long a line short; pipe the key in");
    return byte == '\n' ? 0 : error_set(err, ERR_USAGE, "interrupted; nothing was stored");
}

/* A line of a script or an .env file. In base64, nothing but "=" follows a "=". */
static bool is_dressed(const char *key)
{
    const char *after_name = key + strspn(key, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    return key[0] == '"' || key[0] == '\'' ||
           (after_name[0] == '=' && after_name[strspn(after_name, "= \t\r\n")]);
}

int secrets_read_key(const char *name, char **out, struct error *err)
{
    CLEANUP(buf_wipe) struct buf input = {0};
    struct termios modes;
    if (tcgetattr(STDIN_FILENO, &modes) == 0
            ? prompt(name, modes, &input, err) < 0
            : fd_read_all(STDIN_FILENO, INPUT_MAX_BYTES, &input, err) < 0)
        return error_wrap(err, "the key");
    struct span key = span_trim(document_without_mark(buf_span(&input)));
    if (key.len == 0 || memchr(key.data, '\0', key.len))
        return error_set(err, ERR_USAGE,
                         "expected the key on standard input, as one line of ASCII");
    if (is_dressed(key.data))
        return error_set(err, ERR_USAGE, "expected the key alone, with no quotes and no NAME=");
    *out = span_dup(key);
    return 0;
}

int secrets_store(struct session *session, const char *name, const char *key, json_t *binding,
                  json_t **out, struct error *err)
{
    CLEANUP(json_free) json_t *body = json_pack("{s:o}", "key", json_bytes(key));
    json_object_update(body, binding);
    CLEANUP(string_free) char *path = xasprintf("/v1/secrets/%s", name);
    return session_call(session, (struct client_request){"PUT", path, .body = body}, out, err);
}
