#include "server/audit/phrase.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/name.h"

#define QUOTES "'\""

struct phrase {
    struct buf pattern;
    char *clue; /* the longest run of letters and digits, which JSON spells as they are */
};

/* Leaves out the backslash before a quote too, since a shell writes ' as '\''. */
static void fold(struct buf *out, const char *text, bool as_pattern)
{
    for (; *text; text++) {
        if (strchr(QUOTES, *text) || (*text == '\\' && text[1] && strchr(QUOTES, text[1])))
            continue;
        if (as_pattern && *text == '\\')
            buf_add_char(out, '\\');
        buf_add_char(out, (char)tolower((unsigned char)*text));
    }
}

struct phrase *phrase_new(const char *text)
{
    struct span longest = {text, 0};
    for (const char *at = text; *at; at++)
        if (strspn(at, NAME_ALNUM) > longest.len)
            longest = (struct span){at, strspn(at, NAME_ALNUM)};
    struct phrase *phrase = xcalloc(1, sizeof(*phrase));
    phrase->clue = span_dup(longest);
    buf_add_char(&phrase->pattern, '*');
    fold(&phrase->pattern, text, true);
    buf_add_char(&phrase->pattern, '*');
    return phrase;
}

void phrase_free(struct phrase **phrase)
{
    if (!*phrase)
        return;
    buf_done(&(*phrase)->pattern);
    free((*phrase)->clue);
    free(TAKE(*phrase));
}

bool phrase_in_text(const struct phrase *phrase, const char *text)
{
    if (!strcasestr(text, phrase->clue))
        return false;
    CLEANUP(buf_done) struct buf folded = {0};
    fold(&folded, text, false);
    return glob_text_matches(buf_span(&phrase->pattern), span_of(buf_text(&folded)));
}

/* Appends how `value` reads, without the lists and objects in it. */
static void spell(struct buf *out, const json_t *value)
{
    if (json_is_string(value)) {
        buf_add_text(out, json_string_value(value));
    } else if (json_is_array(value)) {
        for (size_t i = 0; i < json_array_size(value); i++) {
            const char *word = json_string_value(json_array_get(value, i));
            buf_add_text(out, i > 0 ? " " : "");
            buf_add_text(out, word ? word : "");
        }
    } else if (!json_is_object(value)) {
        json_write(out, value);
    } else if (json_object_get(value, "action")) {
        buf_printf(out, "%s:%s", json_peek_text(value, "action"),
                   json_peek_text(value, "resource"));
    }
}

static bool in_value(const struct phrase *phrase, json_t *value)
{
    CLEANUP(buf_done) struct buf text = {0};
    spell(&text, value);
    if (phrase_in_text(phrase, buf_text(&text)))
        return true;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (in_value(phrase, json_array_get(value, i)))
            return true;
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach (value, name, member) {
        if (phrase_in_text(phrase, name) || in_value(phrase, member))
            return true;
    }
    return false;
}

bool phrase_in_json(const struct phrase *phrase, const char *document)
{
    if (!strcasestr(document, phrase->clue))
        return false;
    struct error ignored;
    CLEANUP(json_free) json_t *value = NULL;
    return json_parse(span_of(document), &value, &ignored) < 0 ? phrase_in_text(phrase, document)
                                                               : in_value(phrase, value);
}
