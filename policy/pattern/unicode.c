#include "policy/pattern/unicode.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utf8proc.h>

#include "base/alloc.h"
#include "base/text.h"

/* As written, composed and decomposed. */
#define FORMS 3

bool unicode_is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return *text == '\0';
}

static char *in_form(const char *text, utf8proc_option_t form)
{
    utf8proc_uint8_t *mapped = NULL;
    utf8proc_ssize_t len = utf8proc_map((const utf8proc_uint8_t *)text, 0, &mapped,
                                        UTF8PROC_NULLTERM | UTF8PROC_STABLE | form);
    if (len == UTF8PROC_ERROR_NOMEM)
        abort();
    return len < 0 ? xstrdup(text) : (char *)mapped;
}

char *unicode_compose(const char *text)
{
    return in_form(text, UTF8PROC_COMPOSE);
}

char *unicode_fold_compatible(const char *text)
{
    if (unicode_is_ascii(text))
        return xstrdup(text);
    struct buf folded = {0};
    for (struct span rest = span_of(text); rest.len > 0;) {
        uint32_t code_point = 0;
        size_t len = MAX(utf8_decode(rest, &code_point), 1);
        CLEANUP(string_free) char *one = xstrndup(rest.data, len);
        CLEANUP(string_free)
        char *plainer = len > 1 ? in_form(one, UTF8PROC_COMPOSE | UTF8PROC_COMPAT) : NULL;
        buf_add_text(&folded, plainer ? plainer : one);
        rest = (struct span){rest.data + len, rest.len - len};
    }
    return buf_take(&folded);
}

/* Continues each of the spellings with each form of the piece. */
static void extend(struct strings *spellings, const char *piece)
{
    CLEANUP(string_free) char *composed = in_form(piece, UTF8PROC_COMPOSE);
    CLEANUP(string_free) char *decomposed = in_form(piece, UTF8PROC_DECOMPOSE);
    const char *forms[FORMS] = {piece, composed, decomposed};
    CLEANUP(strings_done) struct strings heads = *spellings;
    *spellings = (struct strings){0};
    for (size_t i = 0; i < heads.count * FORMS; i++) {
        CLEANUP(string_free) char *longer = xconcat(heads.items[i / FORMS], forms[i % FORMS]);
        if (!strings_contain(spellings, longer))
            strings_adopt(spellings, TAKE(longer));
    }
}

void unicode_add_spellings(const char *text, struct strings *out)
{
    if (unicode_is_ascii(text)) {
        strings_add(out, text);
        return;
    }
    CLEANUP(strings_done) struct strings spellings = {0};
    strings_add(&spellings, "");
    while (*text) {
        bool apart = spellings.count * FORMS * FORMS <= UNICODE_MAX_SPELLINGS;
        size_t len = apart ? 1 + strcspn(text + 1, "/") : strlen(text);
        CLEANUP(string_free) char *piece = xstrndup(text, len);
        extend(&spellings, piece);
        text += len;
    }
    strings_add_all(out, &spellings);
}
