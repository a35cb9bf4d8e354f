#include "executor/manifest/restate.h"

#include <ctype.h>

#include "policy/pattern/glob.h"

static const char *const naming_files[] = {
    "**/bin/*",
    "**/.bin/*",
    "**/pyvenv.cfg",
    "**/site-packages/*.pth",
    "**/*.egg-link",
    "**/site-packages/__editable__*",
    "**/site-packages/*/direct_url.json",
};

bool restate_applies(const char *path)
{
    for (size_t i = 0; i < COUNT(naming_files); i++)
        if (glob_path_matches(span_of(naming_files[i]), span_of(path)))
            return true;
    return false;
}

static bool is_in_name(char byte)
{
    return isalnum((unsigned char)byte) || byte & 0x80 || (byte && strchr("._-+@~", byte));
}

/* The length of `path` if the whole of it stands at `at`, else 0. */
static size_t path_at(struct span text, size_t at, const char *path)
{
    size_t len = strlen(path);
    bool stands = span_starts_with((struct span){text.data + at, text.len - at}, path) &&
                  (at == 0 || !is_in_name(text.data[at - 1])) &&
                  (at + len == text.len || !is_in_name(text.data[at + len]));
    return stands ? len : 0;
}

void restate(const struct restatement *restatement, struct span text, struct buf *out)
{
    const struct strings *aliases = restatement->aliases;
    size_t done = 0;
    bool is_text = text.len > 0 && !memchr(text.data, '\0', text.len);
    for (size_t at = 0; is_text && at < text.len; at++) {
        if (text.data[at] != '/' || at < done)
            continue;
        /* The root may lie below an alias. */
        size_t len = path_at(text, at, restatement->root);
        for (size_t i = 0; i < aliases->count && len == 0; i++)
            len = path_at(text, at, aliases->items[i]);
        if (len == 0)
            continue;
        buf_add(out, text.data + done, at - done);
        buf_add_text(out, restatement->root);
        done = at + len;
    }
    if (done < text.len)
        buf_add(out, text.data + done, text.len - done);
}
