#include "policy/import/resources.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/pattern.h"

#define STARS_MAX 16
#define INNER_STARS_MAX 4 /* each doubles the patterns of a flat glob */

/* A pattern that covers the foreign one. */
struct covering_pattern {
    struct buf pattern;
    const char *inexact; /* why it covers more, or NULL */
    bool climbs;
};

/* Of a "[...]" at the start of `text`, or 0. */
static size_t class_len(struct span text)
{
    size_t first = text.len > 1 && strchr("!^", text.data[1]) ? 2 : 1;
    if (text.data[0] != '[' || text.len <= first + 1)
        return 0;
    const char *last = memchr(text.data + first + 1, ']', text.len - first - 1);
    if (last && last[-1] == ':') /* as in [[:digit:]] */
        last = memrchr(text.data, ']', text.len);
    return last ? (size_t)(last - text.data) + 1 : 0;
}

static void add_star(struct buf *out)
{
    bool follows_star = out->len > 0 && out->data[out->len - 1] == '*' &&
                        (out->len < 2 || out->data[out->len - 2] != '\\');
    buf_add_text(out, follows_star ? "" : "*");
}

static void add_glob(struct covering_pattern *cover, struct span glob, bool allows)
{
    for (size_t i = 0; i < glob.len; i++) {
        size_t class = class_len((struct span){glob.data + i, glob.len - i});
        char byte = glob.data[i];
        if (class > 0 || (byte == '?' && !allows)) {
            cover->inexact = class > 0 ? "an import carries no character classes"
                                       : "? is a character there and a byte here";
            buf_add_text(&cover->pattern, "?*");
            i += class > 0 ? class - 1 : 0;
        } else if (byte == '*') {
            add_star(&cover->pattern);
        } else {
            bool escaped = byte == '\\' && i + 1 < glob.len;
            byte = glob.data[i += escaped];
            bool special = byte == '\\' || (escaped && strchr("*?", byte)) ||
                           (cover->pattern.len == 0 && strchr("~@", byte));
            buf_printf(&cover->pattern, "%s%c", special ? "\\" : "", byte);
        }
    }
}

static void add_segment(struct covering_pattern *cover, struct span segment, bool allows)
{
    const char *stars = NULL;
    for (size_t i = 0; i + 1 < segment.len; i++)
        stars = memcmp(segment.data + i, "**", 2) == 0 ? segment.data + i : stars;

    if (span_equals(segment, "..")) {
        cover->inexact = "a pattern cannot hold \"..\", so name the place by its absolute path";
        cover->climbs = true;
        buf_truncate(&cover->pattern, 0);
        buf_add_text(&cover->pattern, "/**");
    } else if (span_equals(segment, "**")) {
        buf_add_text(&cover->pattern, "**");
    } else if (!stars) {
        add_glob(cover, segment, allows);
    } else {
        /* Some tools let these cross directories. */
        cover->inexact = "** must be a whole segment";
        struct span tail = {stars + 1, segment.len - (size_t)(stars + 1 - segment.data)};
        buf_add_text(&cover->pattern, tail.len > 1 ? "**/" : "");
        add_glob(cover,
                 tail.len > 1 ? tail : (struct span){segment.data, strcspn(segment.data, "*") + 1},
                 allows);
        buf_add_text(&cover->pattern, tail.len > 1 ? "" : "/**");
    }
}

void foreign_path(const struct foreign *rule, enum action action, const char *anchor,
                  const char *glob)
{
    struct covering_pattern cover = {0};
    buf_add_text(&cover.pattern, anchor);
    struct span rest = span_of(glob);
    for (struct span segment; span_next(&rest, '/', &segment);) {
        if (segment.len == 0 || span_equals(segment, "."))
            continue;
        add_segment(&cover, segment, rule->effect == EFFECT_ALLOW);
        buf_add_char(&cover.pattern, '/');
    }
    CLEANUP(string_free) char *pattern = buf_take(&cover.pattern);
    if (cover.climbs && !pattern[strspn(pattern, "/*")])
        foreign_drop(rule, "a pattern cannot hold \"..\", and what lies outside the worktree is "
                           "closed unless a rule allows it");
    else if (cover.inexact)
        foreign_inexact(rule, action, pattern, cover.inexact);
    else
        foreign_carry(rule, action, pattern[0] ? pattern : "**");
}

/* Writes out each way to spell the rest of a flat glob, in which no two stars stand together. */
static void spell_flat(const char *start, const char *rest, size_t inner_stars, struct strings *out)
{
    size_t len = 0;
    while (rest[len] && rest[len] != '*')
        len += rest[len] == '\\' && rest[len + 1] ? 2 : 1;
    CLEANUP(string_free) char *head = xasprintf("%s%.*s", start, (int)len, rest);
    const char *tail = rest + len + 1;
    bool opens_segment = !head[0] || text_ends_with(head, "/");
    if (!rest[len] || !tail[0]) {
        strings_adopt(out, xconcat(head, !rest[len] ? "" : opens_segment ? "**" : "*"));
        return;
    }
    bool is_inner = !opens_segment && tail[0] != '/';
    CLEANUP(string_free)
    char *across = xconcat(head, is_inner ? "*/**/*" : tail[0] == '/' ? "*/**" : "**/*");
    CLEANUP(string_free) char *within = xconcat(head, "*");
    if (is_inner && inner_stars == INNER_STARS_MAX) {
        strings_add(out, within);
        return;
    }
    if (is_inner)
        spell_flat(within, tail, inner_stars + 1, out);
    spell_flat(across, tail, inner_stars + is_inner, out);
}

/* The rest of a glob that starts at the home, or NULL. */
static const char *below_home(const char *glob)
{
    size_t len = text_starts_with(glob, "$HOME") ? strlen("$HOME") : glob[0] == '~';
    return len > 0 && strchr("/", glob[len]) ? glob + len : NULL;
}

void foreign_flat_path(const struct foreign *rule, enum action action, const char *glob)
{
    struct foreign own = *rule;
    const char *in_home = below_home(glob);
    CLEANUP(buf_done) struct buf plain = {0};
    size_t stars = 0;
    for (const char *at = in_home ? in_home : glob; *at; at++) {
        bool is_wild = *at == '*' || (*at == '?' && rule->effect != EFFECT_ALLOW);
        if (*at == '?' && is_wild)
            own.inexact = "? may be any character there, or a slash";
        if (plain.len > GLOB_MAX_BYTES / 4 || stars > STARS_MAX) {
            own.inexact = "it is too long for a pattern";
            add_star(&plain);
            break;
        }
        stars += is_wild;
        if (is_wild)
            add_star(&plain);
        else
            buf_add_char(&plain, *at);
    }
    CLEANUP(strings_done) struct strings spellings = {0};
    spell_flat("", buf_text(&plain), 0, &spellings);
    if (spellings.count >= 1U << INNER_STARS_MAX)
        own.inexact = "it has too many wildcards";
    for (size_t i = 0; i < spellings.count; i++)
        foreign_path(&own, action, in_home ? "~/" : glob[0] == '/' ? "/" : "", spellings.items[i]);
}

bool path_may_hold_worktree(const char *glob)
{
    static const char *const places[] = {"", "/home", "/Users", "~", "$HOME"};
    struct span place = span_of(glob);
    while (place.len > 0 && strchr("*/.", place.data[place.len - 1]))
        place.len--;
    for (size_t i = 0; i < COUNT(places); i++)
        if (span_equals(place, places[i]))
            return true;
    return false;
}

void foreign_host(const struct foreign *rule, const char *host)
{
    struct error malformed;
    CLEANUP(string_free) char *normal = NULL;
    if (pattern_normalize(ACTION_NET, host, &normal, &malformed) == 0) {
        foreign_carry(rule, ACTION_NET, normal);
        return;
    }
    /* A URL is covered by its host, and an inner wildcard by the domain above it. */
    const char *scheme_end = strstr(host, "://");
    const char *start = scheme_end ? scheme_end + 3 : host;
    CLEANUP(string_free) char *name = xstrndup(start, strcspn(start, "/"));
    const char *star = strrchr(name, '*');
    CLEANUP(string_free)
    char *broader = star ? xasprintf("*%s", star + strcspn(star, ".")) : xstrdup(name);
    foreign_inexact(rule, ACTION_NET, broader, malformed.message);
}
