#include "base/redact.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define ALNUM "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define KEY_BYTES ALNUM "_-."
#define VALUE_BYTES KEY_BYTES "+/=~@:%!#^*,"
#define PEM_BYTES ALNUM "+/="
#define KEY_MIN_BYTES 20

/* What is deeper could make the records around it unreadable to a parser with a limit. */
#define MAX_DEPTH 16

/* A larger number may be rounded, when it is written, to one that cannot be read back. */
#define MAX_REAL 1e308

static bool has_key_shape(struct span word)
{
    static const char *const prefixes[] = {
        "eyJ",  "sk-",  "sk_live_", "sk_test_",    "rk_live_", "ghp_",  "gho_",  "ghu_",
        "ghs_", "ghr_", "hf_",      "github_pat_", "glpat-",   "xox",   "xapp-", "AKIA",
        "ASIA", "AIza", "npm_",     "pypi-",       "hvs.",     "ya29.",
    };
    /* Names like sk-learn-migration-notes have neither a digit nor a capital. */
    bool looks_random = false;
    for (size_t i = 0; word.len >= KEY_MIN_BYTES && i < word.len && !looks_random; i++)
        looks_random = isdigit((unsigned char)word.data[i]) || isupper((unsigned char)word.data[i]);
    for (size_t i = 0; looks_random && i < COUNT(prefixes); i++)
        if (span_starts_with(word, prefixes[i]))
            return true;
    return false;
}

/* A JWT that ends a word, as it does after "%20", "\n" or "-t". NULL if there is none. */
static const char *find_jwt(struct span word)
{
    const char *head = memmem(word.data, word.len, "eyJ", strlen("eyJ"));
    size_t len = head ? (size_t)(word.data + word.len - head) : 0;
    return len >= KEY_MIN_BYTES && memmem(head, len, ".eyJ", strlen(".eyJ")) ? head : NULL;
}

static bool ends_in(struct span word, const char *ending)
{
    size_t len = strlen(ending);
    return word.len >= len && strncasecmp(word.data + word.len - len, ending, len) == 0;
}

static bool names_a_secret(struct span name)
{
    static const char *const endings[] = {
        "password", "passwd", "passphrase", "secret",     "token",      "apikey",     "api_key",
        "api-key",  "_pass",  "access_key", "access-key", "secret_key", "secret-key", "private_key",
    };
    for (size_t i = 0; i < COUNT(endings); i++)
        if (ends_in(name, endings[i]))
            return true;
    return false;
}

/* How far it is from the end of `word` to a secret that it announces, or 0 if there is none. */
static size_t gap_to_value(struct span word)
{
    const char *after = word.data + word.len;
    size_t gap = 0;
    if (after[0] == ' ' && (span_equals(word, "Bearer") || span_equals(word, "Basic")))
        gap = 1;
    else if (text_starts_with(after, ": token ") && ends_in(word, "Authorization"))
        gap = strlen(": token ");
    else if (after[0] == '=' || (after[0] == ' ' && word.data[0] == '-'))
        gap = names_a_secret(word);
    else if (after[0] == ':' && memchr(word.data, '-', word.len) && names_a_secret(word))
        gap = 1 + (after[1] == ' '); /* a header */
    else if (after[0] == '"' && after[1] == ':' && names_a_secret(word))
        gap = 2 + (after[2] == ' '); /* JSON */
    return gap + (gap > 0 && (after[gap] == '"' || after[gap] == '\''));
}

/* Hides `len` bytes at `text`, and gives what follows them. */
static const char *hide(struct buf *out, const char *text, size_t len)
{
    if (len > 0)
        buf_add_text(out, REDACTED);
    return text + len;
}

static const char *hide_value(struct buf *out, const char *text)
{
    return hide(out, text, text[0] == '-' ? 0 : strspn(text, VALUE_BYTES));
}

/* At "://USER:PASSWORD@", if that is what follows. */
static const char *hide_password(struct buf *out, const char *text)
{
    size_t user_len = strlen("://") + strspn(text + strlen("://"), KEY_BYTES "%+");
    if (text[user_len] != ':')
        return text;
    const char *password = text + user_len + 1;
    size_t len = strspn(password, KEY_BYTES "%+=~!^*,");
    if (password[len] != '@')
        return text;
    buf_add(out, text, user_len + 1);
    return hide(out, password, len);
}

/* The long lines of base64 after the head of a private key. */
static const char *hide_pem(struct buf *out, const char *text)
{
    for (size_t gap = 0, len = 0; (gap = strspn(text, "\r\n")) > 0 &&
                                  (len = strspn(text + gap, PEM_BYTES)) >= KEY_MIN_BYTES;) {
        buf_add(out, text, gap);
        text = hide(out, text + gap, len);
    }
    return text;
}

/* Appends the word at `text` and the secret that it may announce. Gives what follows. */
static const char *redact_word(struct buf *out, const char *text)
{
    struct span word = {text, strspn(text, KEY_BYTES)};
    const char *key = has_key_shape(word) ? text : find_jwt(word);
    if (key) {
        buf_add(out, text, (size_t)(key - text));
        return hide(out, key, word.len - (size_t)(key - text));
    }
    size_t gap = gap_to_value(word);
    buf_add(out, text, word.len + gap);
    text += word.len + gap;
    if (gap > 0)
        return hide_value(out, text);
    if (text_starts_with(text, "://"))
        return hide_password(out, text);
    return span_equals(word, "KEY-----") ? hide_pem(out, text) : text;
}

void redact_text(struct buf *out, const char *previous, const char *text)
{
    if (previous && previous[0] == '-' && names_a_secret(span_of(previous)))
        text = hide_value(out, text);
    while (*text) {
        size_t between = strcspn(text, KEY_BYTES);
        buf_add(out, text, between);
        text = text[between] ? redact_word(out, text + between) : text + between;
    }
}

static json_t *redact_value(const json_t *value, const json_t *previous, int depth)
{
    if (json_is_string(value)) {
        CLEANUP(buf_done) struct buf text = {0};
        redact_text(&text, json_string_value(previous), json_string_value(value));
        return json_string_nocheck(buf_text(&text)); /* only ASCII has changed */
    }
    if (json_real_value(value) > MAX_REAL || json_real_value(value) < -MAX_REAL)
        return json_string(REDACTED);
    if (!json_is_array(value) && !json_is_object(value))
        return json_deep_copy(value);
    if (depth == MAX_DEPTH)
        return json_string(REDACTED);

    json_t *copy = json_is_array(value) ? json_array() : json_object();
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_append_new(copy,
                              redact_value(json_array_get(value, i),
                                           i ? json_array_get(value, i - 1) : NULL, depth + 1));
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach ((json_t *)value, key, member)
        json_put(copy, key, redact_value(member, NULL, depth + 1));
    return copy;
}

json_t *redact_json(const json_t *value)
{
    return redact_value(value, NULL, 0);
}
