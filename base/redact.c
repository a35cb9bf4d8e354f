#include "base/redact.h"

#include <ctype.h>
#include <math.h>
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

/* How many bytes at `text` are KEY_BYTES, or are not. strspn would build a table for each word. */
static size_t run_length(const char *text, bool of_key_bytes)
{
    size_t len = 0;
    while (text[len] && of_key_bytes == (isalnum((unsigned char)text[len]) || text[len] == '_' ||
                                         text[len] == '-' || text[len] == '.'))
        len++;
    return len;
}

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

/* At "://USER:PASSWORD@", if that is what follows. The user may be a token too. */
static const char *hide_password(struct buf *out, const char *text)
{
    size_t user_len = strlen("://") + strspn(text + strlen("://"), KEY_BYTES "%+");
    if (text[user_len] != ':')
        return text;
    const char *password = text + user_len + 1;
    size_t len = strspn(password, KEY_BYTES "%+=~!^*,");
    if (password[len] != '@')
        return text;
    CLEANUP(string_free) char *user = xstrndup(text, user_len + 1);
    redact_text(out, NULL, user);
    return hide(out, password, len);
}

/* The long lines of base64 after the head of a private key. No word is left half hidden. */
static const char *hide_pem(struct buf *out, const char *text)
{
    for (size_t gap = 0, len = 0; (gap = strspn(text, "\r\n")) > 0 &&
                                  (len = strspn(text + gap, PEM_BYTES)) >= KEY_MIN_BYTES;) {
        buf_add(out, text, gap);
        text = hide(out, text + gap, len + run_length(text + gap + len, true));
    }
    return text;
}

/* Appends the word at `text` and the secret that it may announce. Gives what follows. */
static const char *redact_word(struct buf *out, const char *text)
{
    struct span word = {text, run_length(text, true)};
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
        size_t between = run_length(text, false);
        buf_add(out, text, between);
        text = text[between] ? redact_word(out, text + between) : text + between;
    }
}

static json_t *redact_value(json_t *value, const json_t *previous, int depth);

/*
 * Most values hold no secret, so each of these three gives a new one only if it differs, else NULL.
 */
static json_t *redact_array(json_t *array, int depth)
{
    json_t *copy = NULL;
    for (size_t i = 0; i < json_array_size(array); i++) {
        json_t *item =
            redact_value(json_array_get(array, i), i ? json_array_get(array, i - 1) : NULL, depth);
        if (item)
            json_array_set_new(copy = copy ? copy : json_copy(array), i, item);
    }
    return copy;
}

static json_t *redact_object(json_t *object, int depth)
{
    json_t *copy = NULL;
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach (object, key, member) {
        json_t *redacted = redact_value(member, NULL, depth);
        if (redacted)
            json_put(copy = copy ? copy : json_copy(object), key, redacted);
    }
    return copy;
}

static json_t *redact_value(json_t *value, const json_t *previous, int depth)
{
    if (json_is_string(value)) {
        CLEANUP(buf_done) struct buf text = {0};
        redact_text(&text, json_string_value(previous), json_string_value(value));
        bool differs = strcmp(buf_text(&text), json_string_value(value)) != 0;
        return differs ? json_string_nocheck(buf_text(&text)) : NULL; /* only ASCII has changed */
    }
    if (!json_is_array(value) && !json_is_object(value))
        return fabs(json_real_value(value)) > MAX_REAL ? json_string(REDACTED) : NULL;
    if (depth == MAX_DEPTH)
        return json_string(REDACTED);
    return json_is_array(value) ? redact_array(value, depth + 1) : redact_object(value, depth + 1);
}

json_t *redact_json(json_t *value)
{
    json_t *redacted = redact_value(value, NULL, 0);
    return redacted ? redacted : json_incref(value);
}
