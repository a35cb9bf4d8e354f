#include "agents/scrub.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/redact/redact.h"
#include "base/text.h"
#include "policy/pattern/name.h"

#define WORD_BYTES NAME_ALNUM "_-."
#define RANDOM_MIN_BYTES 16
#define RANDOM_MIN_SWITCHES 6
#define SYLLABLE_MIN_BYTES 3
#define UUID_BYTES 36

static bool has_any(const char *text, const char *const words[])
{
    while (*words && !strcasestr(text, *words))
        words++;
    return *words != NULL;
}

static bool speaks_of_credential(const char *text)
{
    return has_any(text, LIST("key", "token", "secret", "passw", "auth", "credential", "cookie",
                              "bearer", "webhook"));
}

static bool names_credential(const char *name)
{
    for (const char *const *ending =
             LIST("key", "keys", "token", "tokens", "secret", "password", "auth", "authorization",
                  "credentials", "cookie", "headers", "env", "environment", "helper");
         *ending; ending++)
        if (strlen(name) >= strlen(*ending) &&
            strcasecmp(name + strlen(name) - strlen(*ending), *ending) == 0)
            return true;
    return false;
}

/* Letters and digits. A name such as toBase64String is mostly runs of small letters. */
static bool is_random(struct span run)
{
    size_t switches = 0;
    size_t in_syllables = 0;
    size_t digits = 0;
    for (size_t i = 0, small = 0; i < run.len; i++) {
        digits += isdigit(run.data[i]) != 0;
        switches += i > 0 && !isdigit(run.data[i]) != !isdigit(run.data[i - 1]);
        small = islower(run.data[i]) ? small + 1 : 0;
        in_syllables += small == SYLLABLE_MIN_BYTES ? small : small > SYLLABLE_MIN_BYTES;
    }
    return run.len >= RANDOM_MIN_BYTES && digits < run.len &&
           (switches >= RANDOM_MIN_SWITCHES || 2 * in_syllables < run.len);
}

static bool has_random_word(const char *text)
{
    for (const char *at = text; *(at += strcspn(at, NAME_ALNUM)); at += strspn(at, NAME_ALNUM))
        if (is_random((struct span){at, strspn(at, NAME_ALNUM)}))
            return true;
    for (size_t len = 0; *text; text += len ? len : 1) {
        len = strspn(text, "0123456789abcdefABCDEF-");
        if (len >= UUID_BYTES && strspn(text, "-") == 0 && text[len - 1] != '-')
            return true;
    }
    return false;
}

static bool is_redacted(const char *text)
{
    CLEANUP(buf_wipe) struct buf redacted = {0};
    redact_text(&redacted, NULL, text);
    return strcmp(buf_text(&redacted), text) != 0;
}

/* NAME=VALUE or NAME: "VALUE", where the value is spelled out. Not `token = read()` or `$TOKEN`. */
static bool assigns_credential(const char *text)
{
    for (const char *at = text; *(at += strcspn(at, WORD_BYTES));) {
        CLEANUP(secret_free) char *name = xstrndup(at, strspn(at, WORD_BYTES));
        at += strlen(name);
        size_t gap = strspn(at, "\"' =:");
        size_t len = strspn(at + gap, WORD_BYTES "+/!@#");
        bool is_quoted = gap > 1 && strchr("\"'", at[gap - 1]) && at[gap + len] == at[gap - 1];
        bool is_bare = gap == 1 && at[0] == '=' && isupper(name[0]) && at[gap + len] != '(';
        bool assigns = strspn(at, "\"' ") < gap && !memmem(at, gap, "==", 2);
        if (len > 0 && (is_quoted || is_bare) && assigns &&
            has_any(name, LIST("password", "passwd", "secret", "token", "api_key", "apikey")) &&
            names_credential(name))
            return true;
    }
    return false;
}

static bool has_url_password(const char *text)
{
    for (const char *at = text; (at = strstr(at, "://"));) {
        at += strlen("://");
        if (at[strcspn(at, "@/ \t\n\"'")] == '@' && !text_starts_with(at, "git@"))
            return true;
    }
    return false;
}

bool scrub_finds_credential(const char *text)
{
    return has_random_word(text) || has_url_password(text) || assigns_credential(text);
}

static void scrub_line(const char *line, bool is_suspect, struct buf *out)
{
    while (*line) {
        size_t gap = strcspn(line, WORD_BYTES);
        buf_add(out, line, gap);
        line += gap;
        CLEANUP(secret_free) char *word = xstrndup(line, strspn(line, WORD_BYTES));
        size_t len = strlen(word);
        bool hides =
            len >= RANDOM_MIN_BYTES && (is_redacted(word) || (is_suspect && has_random_word(word)));
        buf_add_text(out, hides ? REDACTED : word);
        line += len;
    }
}

void scrub_prose(const char *text, struct buf *out)
{
    while (*text) {
        size_t len = strcspn(text, "\n");
        CLEANUP(secret_free) char *line = xstrndup(text, len + 1);
        scrub_line(line, speaks_of_credential(line), out);
        text += strlen(line);
    }
}

static bool holds_credential(const char *text)
{
    return scrub_finds_credential(text) || is_redacted(text);
}

/* Its hook and its MCP server need a token file of the host's, and the run is held already. */
static bool starts_writ(const char *text)
{
    for (const char *at = text; (at = strstr(at, "writ")); at++)
        if ((at == text || !isalnum((unsigned char)at[-1])) && strchr(" '\"", at[strlen("writ")]))
            return true;
    return false;
}

/* A hook, a status line or an MCP server is of no use in part, and its arguments have any shape. */
static bool is_program(const json_t *value)
{
    return json_object_get(value, "command") || json_object_get(value, "url") ||
           json_object_get(value, "httpUrl");
}

static bool is_filled(const json_t *value)
{
    return json_string_length(value) + json_array_size(value) + json_object_size(value) > 0;
}

static bool spoils_program(json_t *value)
{
    const char *text = json_string_value(value);
    if (text)
        return holds_credential(text) || starts_writ(text) ||
               (text[0] == '-' && speaks_of_credential(text)) ||
               (strstr(text, "://") && strchr(text, '?'));
    const char *key = NULL;
    json_t *inner = NULL;
    size_t i = 0;
    json_array_foreach (value, i, inner)
        if (spoils_program(inner))
            return true;
    json_object_foreach (value, key, inner)
        if (is_filled(inner) &&
            (names_credential(key) || speaks_of_credential(key) || spoils_program(inner)))
            return true;
    return false;
}

static bool restricts(const char *word)
{
    return word && list_contains(LIST("deny", "ask", "exclude", "confirmationRequired"), word);
}

static void mask_rules(json_t *rules)
{
    size_t i = 0;
    json_t *rule = NULL;
    json_array_foreach (rules, i, rule) {
        CLEANUP(buf_done) struct buf masked = {0};
        scrub_prose(json_is_string(rule) ? json_string_value(rule) : "", &masked);
        json_string_set(rule, buf_text(&masked));
    }
}

/* False if the value must go as a whole. */
static bool scrub(json_t *value, const char *path, struct strings *removed)
{
    if (json_is_string(value))
        return !holds_credential(json_string_value(value));
    if (path[0] && is_program(value))
        return !spoils_program(value);

    for (size_t i = json_array_size(value); i-- > 0;) {
        if (!scrub(json_array_get(value, i), path, removed)) {
            json_array_remove(value, i);
            strings_adopt(removed, xconcat("part of ", path));
        }
    }
    const char *key = NULL;
    json_t *member = NULL;
    void *next = NULL;
    json_object_foreach_safe (value, next, key, member) {
        bool is_key_secret = holds_credential(key);
        CLEANUP(string_free)
        char *inner = xconcat(path, path[0] ? "." : "", is_key_secret ? REDACTED : key);
        if (restricts(key) && json_is_array(member)) {
            mask_rules(member);
        } else if (restricts(json_string_value(member)) && !has_random_word(key)) {
            continue;
        } else if (is_key_secret || (names_credential(key) && is_filled(member)) ||
                   !scrub(member, inner, removed)) {
            json_object_del(value, key);
            strings_add(removed, inner);
        }
    }
    return true;
}

void scrub_settings(json_t *settings, struct strings *removed)
{
    scrub(settings, "", removed);
}
