/* Reads sed's arguments far enough to tell that it does nothing but print. */
#include "policy/shell/sed.h"

#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"

/* Each skip_ function gives what follows, or NULL if the text is not what it expects. */

/* Seds differ on a delimiter between brackets, so there must be none. */
static const char *skip_brackets(const char *text, char delimiter)
{
    const char *end = text + 1 + (text[1] == '^');
    for (end += *end == ']'; *end != ']'; end++) {
        if (*end == '[' && end[1] && strchr(":.=", end[1])) {
            end += 2 + strspn(end + 2, "abcdefghijklmnopqrstuvwxyz");
            if (!text_starts_with(end++, ":]"))
                return NULL;
        } else if (!*end || *end == '\n' || text_starts_with(end, "\\]")) {
            return NULL;
        }
    }
    return memchr(text, delimiter, (size_t)(end - text)) ? NULL : end + 1;
}

static const char *skip_delimited(const char *text, char delimiter, bool is_regex)
{
    while (text && *text != delimiter) {
        bool escaped = *text == '\\';
        if (!text[escaped] || text[escaped] == '\n')
            return NULL;
        text = is_regex && *text == '[' ? skip_brackets(text, delimiter) : text + escaped + 1;
    }
    return text ? text + 1 : NULL;
}

static const char *skip_addresses(const char *text)
{
    while (text && *(text += strspn(text, DIGITS "$,+~! \tI")) == '/')
        text = skip_delimited(text + 1, '/', true);
    return text;
}

/* The flags "w" and "e" write and run. */
static const char *skip_substitution(const char *text)
{
    char delimiter = *text;
    if (!delimiter || !strchr("/|#@,%!_", delimiter))
        return NULL;
    text = skip_delimited(skip_delimited(text + 1, delimiter, true), delimiter, false);
    return text ? text + strspn(text, DIGITS "gpiImM") : NULL;
}

static bool script_only_prints(const struct word *script)
{
    const char *next = word_is_literal(script) ? script->text : NULL;
    while ((next = skip_addresses(next)) && *next) {
        if (*next == 's')
            next = skip_substitution(next + 1);
        else
            next = strchr("pPl=nNqQdDgGhHxz{};\n", *next) ? next + 1 : NULL;
    }
    return next;
}

bool sed_does_more_than_print(const struct word *words, size_t count)
{
    bool has_script = false;
    for (size_t i = 1; i < count; i++) {
        const char *text = words[i].text;
        if (strcmp(text, "--") == 0 && has_script && !word_may_start(&words[i - 1], "-"))
            return false;
        if (!word_may_start(&words[i], "-")) {
            /* A later -e would make this one a file, which is as harmless. */
            if (!has_script && !script_only_prints(&words[i]))
                return true;
            has_script = true;
        } else if (!word_listed(" --quiet --silent --regexp-extended --null-data ", text)) {
            const char *rest = text + (text[0] == '-' ? 1 + strspn(text + 1, "nErsuz") : 0);
            bool is_script = strcmp(rest, "e") == 0 && rest > text;
            if (is_script ? ++i == count || !script_only_prints(&words[i]) : *rest)
                return true;
            has_script |= is_script;
        }
    }
    return !has_script;
}
