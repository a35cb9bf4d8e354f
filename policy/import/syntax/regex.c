#include "policy/import/syntax/regex.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/name.h"

#define MAX_DEPTH 16
#define CLASS_MAX_MEMBERS 12
#define BOUNDARY "\x01" /* stands for \b until its neighbours are known */

#define NO_CLASSES "a pattern has no classes of characters and no repetition"
#define NO_ANCHORS "^ and $ never match there, since the expression is tried on the call's JSON"

struct regex_parser {
    const char *at;
    bool covers;
    const char *inexact;
};

/* What one atom matches, as alternatives. With none it matches nothing. */
struct atom {
    struct strings globs;
    bool is_any;   /* repeated, it is any text */
    bool is_blank; /* repeated, it is still one space */
};

static void atom_done(struct atom *atom)
{
    strings_done(&atom->globs);
}

static void note(struct regex_parser *parser, const char *why)
{
    parser->inexact = parser->inexact ? parser->inexact : why;
}

/* For what no glob says: `cover` if the globs are to cover, and else nothing. */
static void give_up(struct regex_parser *parser, const char *cover, const char *why,
                    struct strings *out)
{
    note(parser, why);
    strings_done(out);
    if (parser->covers)
        strings_add(out, cover);
}

static void add_literal(struct span text, struct strings *out)
{
    bool special = text.data[0] == '*' || text.data[0] == '\\';
    strings_adopt(out, xasprintf("%s%.*s", special ? "\\" : "", (int)text.len, text.data));
}

static void read_literal(struct regex_parser *parser, struct strings *out)
{
    uint32_t point = 0;
    size_t len = utf8_decode((struct span){parser->at, strnlen(parser->at, 4)}, &point);
    if (len == 0 || point < ' ')
        give_up(parser, "*", NO_CLASSES, out);
    else
        add_literal((struct span){parser->at, len}, out);
    parser->at += len > 0 ? len : 1;
}

static int read_class(struct regex_parser *parser, struct atom *out, struct error *err)
{
    const char *start = parser->at;
    bool is_plain = *start != '^';
    for (const char *at = start; *at != ']'; parser->at = ++at) {
        bool escaped = *at == '\\' && at[1];
        at += escaped;
        if (!*at)
            return error_set(err, ERR_USAGE, "a [ has no ]");
        bool is_range = !escaped && *at == '-' && at > start && at[1] != ']';
        is_plain &= !is_range && *at >= ' ' && *at < '\x7f' &&
                    (!escaped || *at == 's' || !strchr(NAME_ALNUM, *at));
        if (is_plain)
            add_literal((struct span){escaped && *at == 's' ? " " : at, 1}, &out->globs);
    }
    struct span body = {start, (size_t)(parser->at++ - start)};
    out->is_any = span_equals(body, "^\"") || span_equals(body, "^\\\"");
    if (!is_plain || out->globs.count > CLASS_MAX_MEMBERS)
        give_up(parser, "*", NO_CLASSES, &out->globs);
    return 0;
}

static int read_escape(struct regex_parser *parser, struct atom *out, struct error *err)
{
    char letter = *parser->at;
    if (!letter)
        return error_set(err, ERR_USAGE, "it ends in a backslash");
    if (!strchr(NAME_ALNUM, letter)) {
        read_literal(parser, &out->globs);
        return 0;
    }
    bool is_nul = letter == '0' || text_starts_with(parser->at, "x00");
    size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'c';
    parser->at += 1 + strnlen(parser->at + 1, digits);
    out->is_blank = letter == 's';
    if (out->is_blank || is_nul)
        strings_add(&out->globs, is_nul ? "" : " ");
    else if (letter == 'b' && !parser->covers)
        strings_add(&out->globs, BOUNDARY);
    else if (letter == 'b')
        give_up(parser, "", "a pattern cannot say where a word ends, as \\b does", &out->globs);
    else
        give_up(parser, "*", NO_CLASSES, &out->globs);
    return 0;
}

static int read_choice(struct regex_parser *parser, size_t depth, struct strings *out,
                       struct error *err);

static int read_group(struct regex_parser *parser, size_t depth, struct atom *out,
                      struct error *err)
{
    const char *at = parser->at;
    bool is_special = *at == '?' && at[1] != ':';
    bool looks_around = is_special && strspn(at + 1 + (at[1] == '<'), "=!") > 0;
    const char *before = parser->inexact;
    parser->at += *at == '?' ? 1 + (at[1] == ':') : 0;
    if (depth == MAX_DEPTH)
        return error_set(err, ERR_USAGE, "its groups nest too deep");
    if (read_choice(parser, depth + 1, &out->globs, err) < 0)
        return -1;
    if (*parser->at != ')')
        return error_set(err, ERR_USAGE, "a ( has no )");
    parser->at++;
    if (is_special) {
        parser->inexact = before;
        give_up(parser, looks_around ? "" : "*", "a pattern has no (?...) groups", &out->globs);
    }
    return 0;
}

static int read_atom(struct regex_parser *parser, size_t depth, struct atom *out, struct error *err)
{
    char byte = *parser->at;
    if (strchr("*+?", byte))
        return error_set(err, ERR_USAGE, "a %c has nothing to repeat; any text is .*", byte);
    if (!strchr("([\\.^$", byte)) {
        out->is_blank = byte == ' ';
        read_literal(parser, &out->globs);
        return 0;
    }
    parser->at++;
    if (byte == '(')
        return read_group(parser, depth, out, err);
    if (byte == '[' || byte == '\\')
        return (byte == '[' ? read_class : read_escape)(parser, out, err);
    out->is_any = byte == '.';
    if (out->is_any && !parser->covers)
        strings_add(&out->globs, ".");
    else if (out->is_any)
        give_up(parser, "*", NO_CLASSES, &out->globs);
    else
        give_up(parser, byte == '$' ? "\"" : "", NO_ANCHORS, &out->globs);
    return 0;
}

/* Makes `left` each of its globs followed by each of `right`'s. */
static void multiply(struct regex_parser *parser, struct strings *left, const struct strings *right)
{
    struct strings product = {0};
    bool is_huge = left->count * right->count > REGEX_MAX_GLOBS;
    if (is_huge)
        note(parser, "it has too many alternatives");
    for (size_t i = 0; i < left->count; i++) {
        for (size_t j = 0; j < (is_huge ? parser->covers : right->count); j++) {
            const char *next = is_huge ? "*" : right->items[j];
            strings_adopt(&product, xconcat(left->items[i], next));
        }
    }
    strings_done(left);
    *left = product;
}

/* The length of a {2} or a {2,5} here, or 0. */
static size_t count_len(const char *at)
{
    size_t len = *at == '{' ? 1 + strspn(at + 1, "0123456789,") : 0;
    return len > 1 && at[1] != ',' && at[len] == '}' ? len + 1 : 0;
}

/* `before` is what was inexact before the atom was read. */
static void read_repetition(struct regex_parser *parser, struct atom *atom, const char *before)
{
    char mark = *parser->at;
    size_t len = mark && strchr("*+?", mark) ? 1 : count_len(parser->at);
    if (len == 0)
        return;
    parser->at += len + (parser->at[len] == '?');
    if (mark == '{') {
        give_up(parser, "*", NO_CLASSES, &atom->globs);
    } else if (mark != '?' && atom->is_any) {
        parser->inexact = before;
        strings_done(&atom->globs);
        strings_add(&atom->globs, "*");
    } else {
        bool repeats = mark != '?' && !atom->is_blank;
        if (repeats)
            note(parser, NO_CLASSES);
        if (repeats && parser->covers)
            multiply(parser, &atom->globs, &(struct strings){(char *[]){"*"}, 1});
        if (mark != '+' && !strings_contain(&atom->globs, "*"))
            strings_add(&atom->globs, "");
    }
}

static int read_choice(struct regex_parser *parser, size_t depth, struct strings *out,
                       struct error *err)
{
    for (bool more = true; more; parser->at += more) {
        CLEANUP(strings_done) struct strings sequence = {0};
        strings_add(&sequence, "");
        while (!strchr("|)", *parser->at)) {
            const char *before = parser->inexact;
            CLEANUP(atom_done) struct atom atom = {0};
            if (read_atom(parser, depth, &atom, err) < 0)
                return -1;
            read_repetition(parser, &atom, before);
            multiply(parser, &sequence, &atom.globs);
        }
        strings_add_all(out, &sequence);
        if (out->count > REGEX_MAX_GLOBS)
            give_up(parser, "*", "it has too many alternatives", out);
        more = *parser->at == '|';
    }
    return 0;
}

static bool is_word(char byte)
{
    return byte && strchr(NAME_ALNUM "_", byte);
}

/* Leaves one star of several, and puts a space for a \b beside one. NULL if a \b cannot hold. */
static char *tidy(const char *glob)
{
    CLEANUP(buf_done) struct buf out = {0};
    char last = '\0'; /* a backslash stands for any escaped byte */
    for (const char *at = glob; *at; at++) {
        if (*at != BOUNDARY[0]) {
            buf_add(&out, at, *at == '\\' ? 2 : *at != '*' || last != '*');
            last = *at;
            at += *at == '\\';
        } else if (is_word(last) == is_word(at[1])) {
            return NULL;
        } else if (last == '*' || at[1] == '*') {
            buf_add_char(&out, ' ');
            last = ' ';
        }
    }
    return buf_take(&out);
}

int regex_to_globs(const char *expression, enum regex_fit fit, struct regex_globs *out,
                   struct error *err)
{
    struct regex_parser parser = {expression, fit == REGEX_COVERING, NULL};
    CLEANUP(strings_done) struct strings found = {0};
    if (strlen(expression) > REGEX_MAX_BYTES)
        return error_set(err, ERR_USAGE, "it exceeds %d bytes", REGEX_MAX_BYTES);
    if (read_choice(&parser, 0, &found, err) < 0)
        return -1;
    if (*parser.at)
        return error_set(err, ERR_USAGE, "a ) has no (");
    for (size_t i = 0; i < found.count; i++) {
        CLEANUP(string_free) char *open = xconcat("*", found.items[i], "*");
        char *glob = tidy(open);
        if (glob)
            strings_adopt(&out->items, glob);
        else
            note(&parser, "a pattern cannot say where a word ends, as \\b does");
    }
    out->inexact = parser.inexact;
    return 0;
}

void regex_globs_done(struct regex_globs *globs)
{
    strings_done(&globs->items);
}
