#include "server/audit/search_text.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/name.h"

#define QUOTES "'\""

struct search_text {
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

struct search_text *search_text_new(const char *text)
{
    struct span longest = {text, 0};
    for (const char *at = text; *at; at++)
        if (strspn(at, NAME_ALNUM) > longest.len)
            longest = (struct span){at, strspn(at, NAME_ALNUM)};
    struct search_text *search_text = xcalloc(1, sizeof(*search_text));
    search_text->clue = span_dup(longest);
    buf_add_char(&search_text->pattern, '*');
    fold(&search_text->pattern, text, true);
    buf_add_char(&search_text->pattern, '*');
    return search_text;
}

void search_text_free(struct search_text **search_text)
{
    if (!*search_text)
        return;
    buf_done(&(*search_text)->pattern);
    free((*search_text)->clue);
    free(TAKE(*search_text));
}

bool search_text_in_text(const struct search_text *search_text, const char *text)
{
    if (!strcasestr(text, search_text->clue))
        return false;
    CLEANUP(buf_done) struct buf folded = {0};
    fold(&folded, text, false);
    return glob_text_matches(buf_span(&search_text->pattern), span_of(buf_text(&folded)));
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

static bool in_value(const struct search_text *search_text, json_t *value)
{
    CLEANUP(buf_done) struct buf text = {0};
    spell(&text, value);
    if (search_text_in_text(search_text, buf_text(&text)))
        return true;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (in_value(search_text, json_array_get(value, i)))
            return true;
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach (value, name, member) {
        if (search_text_in_text(search_text, name) || in_value(search_text, member))
            return true;
    }
    return false;
}

bool search_text_in_json(const struct search_text *search_text, const char *document)
{
    if (!strcasestr(document, search_text->clue))
        return false;
    struct error ignored;
    CLEANUP(json_free) json_t *value = NULL;
    return json_parse(span_of(document), &value, &ignored) < 0
               ? search_text_in_text(search_text, document)
               : in_value(search_text, value);
}
