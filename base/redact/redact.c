#include "base/redact/redact.h"

#include <ctype.h>
#include <string.h>

#include "base/path.h"
#include "base/redact/signs.h"
#include "base/text.h"

/* These always stay. Nothing after one of the operators goes, unless it is announced anew. */
#define OPERATORS "\r\n;&|<>()`"
#define QUOTES "'\""
#define SYNTAX OPERATORS QUOTES " \t$\\{}"

/* A pattern that is made from a command has a star for each space inside a word. */
#define BLANKS " *"

#define SMALL_LETTERS "abcdefghijklmnopqrstuvwxyz"
#define LETTERS SMALL_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define PEM_BYTES LETTERS DIGITS "+/="

#define LOOK_AHEAD_BYTES 256 /* at text that may stay, so that the cost is linear */
#define RANDOM_MIN_BYTES 12

struct redactor {
    struct buf *out;
    const char *start;
    const char *next;     /* all before it has been written */
    struct span previous; /* the last word */
    bool has_options;

    /* The command that is being read, and what has been opened since its name. */
    const struct secret_client *client;
    char quote;
    size_t depth;
};

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '-' || byte == '.';
}

/* How many bytes at `text` are of a word, or are not. strspn would build a table for each word. */
static size_t run_length(const char *text, bool of_word)
{
    size_t len = 0;
    while (text[len] && of_word == is_word_byte(text[len]))
        len++;
    return len;
}

/* What parts two words of one command. */
static size_t blank_length(const char *text)
{
    size_t len = 0;
    while (byte_is_among(text[len], " \t") || text_starts_with(text + len, "\\\n"))
        len += text[len] == '\\' ? 2 : 1;
    return len;
}

/* Finds the end of the client's command. A mistake here costs only which options are known. */
static void follow_syntax(struct redactor *redactor, const char *byte)
{
    bool escaped = byte > redactor->start && byte[-1] == '\\' && redactor->quote != '\'';
    if (escaped || (redactor->quote && *byte != redactor->quote))
        return;
    if (redactor->quote)
        redactor->quote = '\0';
    else if (byte_is_among(*byte, QUOTES))
        redactor->quote = *byte;
    else if (*byte == '(')
        redactor->depth++;
    else if (*byte == ')' && redactor->depth > 0)
        redactor->depth--;
    else if (byte_is_among(*byte, ";&|\n)") && redactor->depth == 0 && byte[-1] != '>')
        redactor->client = NULL;
}

static void keep(struct redactor *redactor, size_t len)
{
    for (size_t i = 0; i < len && redactor->client; i++)
        follow_syntax(redactor, redactor->next + i);
    buf_add(redactor->out, redactor->next, len);
    redactor->next += len;
}

static void hide(struct redactor *redactor, size_t len)
{
    if (len > 0)
        buf_add_text(redactor->out, REDACTED);
    redactor->next += len;
}

/* Keeps the quote that opens a value, however it is escaped, and gives it. */
static char keep_quote(struct redactor *redactor)
{
    const char *next = redactor->next;
    size_t len = text_starts_with(next, "'\\''") ? strlen("'\\'") : strspn(next, "\\");
    len += text_starts_with(next, "$'");
    if (!byte_is_among(next[len], QUOTES))
        return '\0';
    keep(redactor, len + 1);
    return next[len];
}

/* The length of a value up to `closer`, if no operator or other quote comes first. Else 0. */
static size_t quoted_length(const char *text, char closer)
{
    size_t len = 0;
    while (len < LOOK_AHEAD_BYTES && text[len] && !strchr(OPERATORS QUOTES, text[len]))
        len++;
    bool closes = len > 0 && text[len] == closer && text[0] != ' ' && text[len - 1] != ' ';
    return closes && (!closer || !is_word_byte(text[len + 1])) ? len : 0;
}

/* Hides the stretches between the syntax. With `expands`, the names of variables stay. */
static void hide_pieces(struct redactor *redactor, size_t len, bool expands)
{
    const char *end = redactor->next + len;
    while (redactor->next < end) {
        const char *next = redactor->next;
        size_t piece = 0;
        while (next + piece < end && !strchr(SYNTAX, next[piece]))
            piece++;
        hide(redactor, piece);
        if (piece > 0)
            continue;
        size_t name = expands && *next == '$' ? 1 + (next[1] == '{') : 0;
        while (name > 0 && next + name < end &&
               (isalnum((unsigned char)next[name]) || next[name] == '_'))
            name++;
        keep(redactor, name > 1 ? name : 1);
    }
}

/* The syntax inside a word such as a'b', a{b} or a\!b, if more of it follows. "\n" ends a word. */
static size_t joint_length(const char *text)
{
    if (text[0] == '\\' && byte_is_among(text[1], "!#*?"))
        return 1;
    size_t len = text_starts_with(text, "\\$") ? strlen("\\$") : strspn(text, QUOTES "{}\\");
    return len > 0 && text[len - 1] != '\\' && isalnum((unsigned char)text[len]) ? len : 0;
}

/* `quote` opened the value. With `is_whole`, the text is one argument, and the value ends it. */
static void hide_value(struct redactor *redactor, char quote, bool is_whole)
{
    const char *next = redactor->next;
    if ((*next == '*' && strchr(SYNTAX, next[1])) || (*next == '$' && quote != '\'') ||
        text_starts_with(next, "./") || text_starts_with(next, "~/"))
        return;
    size_t len = strcspn(next, SYNTAX);
    size_t quoted = quote || is_whole ? quoted_length(next, quote) : 0;
    hide_pieces(redactor, quoted > len ? quoted : len, quote == '"');
    for (size_t joint; redactor->next > next && (joint = joint_length(redactor->next)) > 0;) {
        keep(redactor, joint);
        hide(redactor, strcspn(redactor->next, SYNTAX));
    }
}

/* With an empty password, the user is a key. */
static void hide_login(struct redactor *redactor, char quote, bool is_whole)
{
    const char *next = redactor->next;
    size_t user = 0;
    while (user < LOOK_AHEAD_BYTES && !strchr(":%, \t" OPERATORS QUOTES, next[user]))
        user++;
    const char *colon = next + user + (quote && next[user] == quote);
    if (!byte_is_among(*colon, ":%,"))
        return;
    size_t quotes = strspn(colon + 1, QUOTES "\\");
    bool is_empty = strchr(" \t\n;|)", colon[1 + quotes]) != NULL;
    if (is_empty || sign_find_key((struct span){next, user}))
        hide_pieces(redactor, user, true);
    keep(redactor, (size_t)(colon + 1 + quotes - redactor->next));
    if (byte_is_among(colon[quotes], QUOTES))
        quote = colon[quotes];
    hide_value(redactor, quote, is_whole);
}

/* A word that is no NAME=VALUE ends them, and so no command is taken for one. */
static void hide_cookies(struct redactor *redactor)
{
    for (size_t gap = 0;; gap = 1 + strspn(redactor->next + 1, BLANKS)) {
        size_t name = run_length(redactor->next + gap, true);
        if (name == 0 || redactor->next[gap + name] != '=' ||
            sign_find_key((struct span){redactor->next + gap, name}))
            return;
        keep(redactor, gap + name + 1);
        char quote = keep_quote(redactor);
        hide_value(redactor, quote, false);
        if (quote)
            keep_quote(redactor);
        if (*redactor->next != ';')
            return;
    }
}

static void hide_kind(struct redactor *redactor, enum value_kind kind, bool is_whole)
{
    char quote = '\0';
    if (!is_whole)
        quote = keep_quote(redactor);
    if (kind == VALUE_LOGIN)
        hide_login(redactor, quote, is_whole);
    else if (kind == VALUE_COOKIES)
        hide_cookies(redactor);
    else
        hide_value(redactor, quote, is_whole);
}

/* At "://". A user with no password is a token, unless it is short and the scheme has logins. */
static void hide_in_url(struct redactor *redactor, struct span scheme)
{
    size_t webhook = sign_webhook_length(redactor->next);
    keep(redactor, webhook > 0 ? webhook : strlen("://"));
    const char *next = redactor->next;
    if (webhook > 0) {
        hide_value(redactor, '\0', false);
        return;
    }
    const char *sign = memrchr(next, '@', strcspn(next, "/?#\\ \t" OPERATORS QUOTES));
    if (!sign)
        return;
    size_t len = (size_t)(sign - next);
    const char *colon = memchr(next, ':', len);
    size_t user = colon ? (size_t)(colon - next) : len;
    bool is_alone = user + 1 >= len || text_starts_with(colon, ":x-oauth-basic@");
    bool is_web = memmem(scheme.data, scheme.len, "http", strlen("http"));
    if (sign_find_key((struct span){next, user}) ||
        (is_alone && (is_web || user >= KEY_MIN_BYTES) && !memchr(next, '$', user)))
        hide_pieces(redactor, user, true);
    else if (colon)
        keep(redactor, user);
    if (colon) {
        keep(redactor, 1);
        hide_pieces(redactor, len - user - 1, true);
    }
}

/* The long lines of base64 after the head of a private key. No word is left half hidden. */
static void hide_pem(struct redactor *redactor)
{
    for (;;) {
        const char *next = redactor->next;
        size_t gap = text_starts_with(next, "\\n") ? strlen("\\n") : strspn(next, "\r\n");
        size_t len = gap > 0 ? strspn(next + gap, PEM_BYTES) : 0;
        if (len < KEY_MIN_BYTES)
            return;
        keep(redactor, gap);
        hide(redactor, len + run_length(next + gap + len, true));
    }
}

/* After "Authorization:", a short word of letters with another after it is the scheme. */
static void hide_credentials(struct redactor *redactor)
{
    char quote = keep_quote(redactor);
    size_t scheme = strspn(redactor->next, LETTERS);
    if (scheme > 0 && scheme < RANDOM_MIN_BYTES && redactor->next[scheme] == ' ')
        keep(redactor, scheme + 1);
    hide_value(redactor, quote, false);
}

/* The length of the ":" or "=" that follows a name, with its blanks and a closing quote; or 0. */
static size_t gap_after_name(const char *after)
{
    size_t quote = text_starts_with(after, "\\\"") ? strlen("\\\"") : byte_is_among(*after, QUOTES);
    size_t len = quote + (after[quote] == ' ');
    if (!byte_is_among(after[len], ":="))
        return 0;
    /* After a plain NAME=, a blank ends the value. */
    return len + 1 + ((len > 0 || after[len] == ':') && byte_is_among(after[len + 1], BLANKS));
}

/* "secret:api" is a right, and "the token: it has expired" is prose. */
static bool is_member(const struct redactor *redactor, struct span name, size_t gap)
{
    const char *after = redactor->next;
    if (*after == '=' || byte_is_among(after[gap], QUOTES "\\"))
        return true;
    if (*after != ':')
        return byte_is_among(*after, QUOTES "\\") && isdigit((unsigned char)after[gap]);
    if (memchr(name.data, '-', name.len))
        return true;
    const char *before = name.data;
    while (before > redactor->start && before[-1] == ' ')
        before--;
    return gap > 1 && before > redactor->start && before[-1] == '\n';
}

static bool looks_random(const char *value)
{
    value += strspn(value, QUOTES "\\");
    size_t len = 0;
    bool has_digit = false;
    for (; len < LOOK_AHEAD_BYTES && !strchr(SYNTAX, value[len]); len++)
        has_digit |= isdigit((unsigned char)value[len]) != 0;
    return has_digit && len >= RANDOM_MIN_BYTES && *value != '/';
}

/* With the value `gap` bytes on. */
static void hide_if_named(struct redactor *redactor, struct span name, size_t gap, bool is_whole)
{
    enum name_sign sign = sign_of_name(name);
    if (sign == NAME_SECRET || (sign == NAME_DOUBTFUL && looks_random(redactor->next + gap))) {
        keep(redactor, gap);
        hide_kind(redactor, VALUE_SECRET, is_whole);
    }
}

static void hide_after_name(struct redactor *redactor, struct span name, size_t gap)
{
    bool is_header = *redactor->next != '=' || span_equals_any_case(name, "cookie");
    if (is_header && (span_equals_any_case(name, "authorization") ||
                      span_equals_any_case(name, "proxy-authorization"))) {
        keep(redactor, gap);
        hide_credentials(redactor);
    } else if (is_header &&
               (span_equals_any_case(name, "cookie") || span_equals_any_case(name, "set-cookie"))) {
        keep(redactor, gap);
        const char *value = redactor->next;
        bool is_bare = value[run_length(value, true)] != '=' && !byte_is_among(*value, QUOTES "\\");
        hide_kind(redactor, is_bare && looks_random(value) ? VALUE_SECRET : VALUE_COOKIES, false);
    } else if (is_member(redactor, name, gap)) {
        hide_if_named(redactor, name, gap, false);
    }
}

/* As in "Bearer X", "--token X", "config set api_key X" and SQL's "PASSWORD 'X'". */
static void hide_after_space(struct redactor *redactor, struct span word)
{
    size_t gap = blank_length(redactor->next);
    const char *value = redactor->next + gap;
    char first = *value;
    size_t small = strspn(value, SMALL_LETTERS);
    bool is_prose = small > 0 && small < RANDOM_MIN_BYTES && strchr(SYNTAX ",", value[small]);
    bool is_scheme = !is_prose && (span_equals(word, "Bearer") || span_equals(word, "Basic"));
    bool is_sql = span_equals_any_case(word, "password") ||
                  (span_equals_any_case(word, "by") &&
                   span_equals_any_case(redactor->previous, "identified"));
    bool is_setting = span_equals(redactor->previous, "set") ||
                      (word.data > redactor->start && word.data[-1] == ':' && word.data[0] == '_');
    if (is_scheme || (is_sql && first == '\'')) {
        keep(redactor, gap);
        hide_kind(redactor, VALUE_SECRET, false);
    } else if ((word.data[0] == '-' || is_setting) && first != '-') {
        hide_if_named(redactor, word, gap, false);
    }
}

/* False if the word at `next` is no option of the client that takes a secret. */
static bool redact_option(struct redactor *redactor, struct span word)
{
    size_t len = 0;
    enum value_kind kind = sign_of_option(redactor->client, word, &len);
    size_t gap = blank_length(word.data + len);
    if (kind == VALUE_PLAIN || (gap > 0 && (kind == VALUE_JOINED || word.data[len + gap] == '-')))
        return false;
    keep(redactor, len + gap + (word.data[len] == '='));
    hide_kind(redactor, kind, false);
    /* In "sshpass -p X ssh -p 22", the second is a port. */
    if (word.data[len - 1] == 'p')
        redactor->client = NULL;
    return true;
}

/* Writes the word at `next`, and the secret that it may announce. */
static void redact_word(struct redactor *redactor, struct span word)
{
    if (redactor->client && word.data[0] == '-' && redact_option(redactor, word))
        return;
    const char *key = sign_find_key(word);
    keep(redactor, key ? (size_t)(key - word.data) : word.len);
    const char *after = word.data + word.len;
    size_t gap = gap_after_name(after);
    bool ends_in_blank = blank_length(after) > 0;
    if (key)
        hide(redactor, (size_t)(after - key));
    else if (text_starts_with(after, "://"))
        hide_in_url(redactor, word);
    else if (gap > 0)
        hide_after_name(redactor, word, gap);
    else if (ends_in_blank)
        hide_after_space(redactor, word);
    else if (span_equals(word, "KEY-----"))
        hide_pem(redactor);

    const struct secret_client *client =
        redactor->has_options && ends_in_blank ? sign_client_named(word) : NULL;
    if (client) {
        redactor->client = client;
        redactor->quote = '\0';
        redactor->depth = 0;
    }
}

/* The argument is the value of the option before it, if that takes one. */
static void hide_argument(struct redactor *redactor, const struct secret_client *client,
                          struct span option)
{
    size_t len = 0;
    enum value_kind kind = client ? sign_of_option(client, option, &len) : VALUE_PLAIN;
    if (kind != VALUE_PLAIN && kind != VALUE_JOINED && len == option.len)
        hide_kind(redactor, kind, true);
    else
        hide_if_named(redactor, option, 0, true);
}

void redact_argument(struct buf *out, struct argument_trail *trail, const char *text)
{
    struct redactor redactor = {out, text, text, .has_options = strchr(text, '-') != NULL};
    const char *previous = trail->previous ? trail->previous : "";
    if (text[0] == '-')
        redactor.client = trail->client;
    else if (previous[0] == '-')
        hide_argument(&redactor, trail->client, span_of(previous));
    else if (trail->after_set)
        hide_if_named(&redactor, span_of(previous), 0, true);
    while (*redactor.next) {
        keep(&redactor, run_length(redactor.next, false));
        struct span word = {redactor.next, run_length(redactor.next, true)};
        if (word.len > 0)
            redact_word(&redactor, word);
        redactor.previous = word;
    }
    const struct secret_client *named =
        trail->is_list ? sign_client_named(span_of(path_name(text))) : NULL;
    if (named || (strcmp(previous, "-p") == 0 && text[0] != '-'))
        trail->client = named;
    trail->after_set = strcmp(previous, "set") == 0;
    trail->previous = text;
}

void redact_text(struct buf *out, const char *previous, const char *text)
{
    redact_argument(out, &(struct argument_trail){.previous = previous}, text);
}
