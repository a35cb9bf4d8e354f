/* The text has been parsed before any of this runs, so it is known to be well formed. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/formats/document.h"
#include "base/text.h"
#include "cli/hook/settings/jsonc.h"
#include "policy/pattern/name.h"

/* Offsets in the text of a list's element or an object's member. */
struct jsonc_item {
    size_t start;
    size_t value;
    size_t end;
    size_t comma; /* 0 if none follows */
};

/* Where an object or a list is. */
struct jsonc_container {
    size_t opening;
    size_t depth;
    json_t *parent;
    size_t parent_opening;
    size_t index;
};

static size_t skip_blanks(const char *text, size_t at)
{
    for (size_t len; (len = document_blank_len(text + at)) > 0;)
        at += len;
    return at;
}

static size_t skip_word(const char *text, size_t at)
{
    if (text[at] != '"')
        return at + (strchr("{[]},:", text[at]) ? 1 : strspn(text + at, NAME_ALNUM "+-."));
    for (at++; text[at] && text[at] != '"'; at++)
        at += text[at] == '\\';
    return at + (text[at] == '"');
}

static size_t skip_value(const char *text, size_t at)
{
    for (size_t depth = 0; text[at];) {
        depth += text[at] == '{' || text[at] == '[';
        depth -= text[at] == '}' || text[at] == ']';
        at = skip_word(text, at);
        if (depth == 0)
            break;
        at = skip_blanks(text, at);
    }
    return at;
}

/* The item that follows the opening bracket or the comma at `mark`. */
static struct jsonc_item item_after(const char *text, size_t opening, size_t mark)
{
    struct jsonc_item item = {.start = skip_blanks(text, mark + 1)};
    item.value = item.start;
    if (text[opening] == '{')
        item.value = skip_blanks(text, skip_blanks(text, skip_word(text, item.start)) + 1);
    item.end = skip_value(text, item.value);
    size_t next = skip_blanks(text, item.end);
    item.comma = text[next] == ',' ? next : 0;
    return item;
}

static struct jsonc_item item_at(const char *text, size_t opening, size_t index)
{
    struct jsonc_item item = item_after(text, opening, opening);
    while (index-- > 0)
        item = item_after(text, opening, item.comma);
    return item;
}

static size_t size_of(const json_t *container)
{
    return json_object_size(container) + json_array_size(container);
}

/* jansson keeps members in the order of the text. */
static void *member_at(json_t *object, size_t index)
{
    void *member = json_object_iter(object);
    while (index-- > 0)
        member = json_object_iter_next(object, member);
    return member;
}

static bool find(const char *text, json_t *node, const json_t *wanted,
                 struct jsonc_container *place)
{
    struct jsonc_container here = *place;
    struct jsonc_item item = {.comma = here.opening};
    void *member = json_object_iter(node);
    for (size_t i = 0; node != wanted && i < size_of(node); i++) {
        json_t *child = member ? json_object_iter_value(member) : json_array_get(node, i);
        member = json_object_iter_next(node, member);
        item = item_after(text, here.opening, item.comma);
        *place = (struct jsonc_container){item.value, here.depth + 1, node, here.opening, i};
        if (find(text, child, wanted, place))
            return true;
    }
    return node == wanted;
}

static struct jsonc_container place_of(const struct jsonc *file, const json_t *container)
{
    struct jsonc_container place = {.opening = skip_blanks(file->text.data, 0)};
    if (!find(file->text.data, file->root, container, &place))
        abort();
    return place;
}

static void splice(struct buf *text, size_t start, size_t end, const char *replacement)
{
    CLEANUP(string_free) char *tail = xstrdup(text->data + end);
    buf_truncate(text, start);
    buf_printf(text, "%s%s", replacement, tail);
}

/* Indents as the file's first indented member does. */
static void add_line(struct buf *out, const char *text, size_t depth)
{
    struct span unit = span_of("  ");
    for (const char *line = text; (line = strchr(line, '\n')); line++) {
        size_t len = strspn(line + 1, " \t");
        if (len > 0 && line[1 + len] == '"') {
            unit = (struct span){line + 1, len};
            break;
        }
    }
    buf_add_char(out, '\n');
    while (depth-- > 0)
        buf_add(out, unit.data, unit.len);
}

static void render(struct buf *out, const char *text, size_t depth, const char *key,
                   const json_t *value)
{
    CLEANUP(string_free) char *plain = json_dumps(value, JSON_INDENT(1));
    struct span rest = span_of(plain);
    for (struct span line; span_next(&rest, '\n', &line); key = NULL) {
        size_t indent = strspn(line.data, " ");
        add_line(out, text, depth + indent);
        if (key)
            buf_printf(out, "\"%s\": ", key);
        buf_add(out, line.data + indent, line.len - indent);
    }
}

static void insert_text(struct jsonc *file, const json_t *container, size_t index, const char *key,
                        const json_t *value)
{
    const char *text = file->text.data;
    struct jsonc_container place = place_of(file, container);
    struct jsonc_item before =
        index > 0 ? item_at(text, place.opening, index - 1) : (struct jsonc_item){0};
    size_t at = index == 0 ? place.opening + 1 : before.comma ? before.comma + 1 : before.end;
    /* A comment on the same line belongs to what is there. */
    size_t gap = strspn(text + at, " \t");
    if (text[at + gap] == '#' || text_starts_with(text + at + gap, "//"))
        at += strcspn(text + at, "\n");

    CLEANUP(buf_done) struct buf addition = {0};
    render(&addition, text, place.depth + 1, key, value);
    if (before.comma || index < size_of(container))
        buf_add_char(&addition, ',');
    if (size_of(container) == 0 && text[at] != '\n')
        add_line(&addition, text, place.depth);
    splice(&file->text, at, at, buf_text(&addition));
    if (index > 0 && !before.comma)
        splice(&file->text, before.end, before.end, ",");
}

void jsonc_add_member(struct jsonc *file, json_t *container, const char *key, json_t *value)
{
    insert_text(file, container, json_object_size(container), key, value);
    json_put(container, key, value);
}

void jsonc_insert(struct jsonc *file, json_t *container, size_t index, json_t *value)
{
    insert_text(file, container, index, NULL, value);
    json_array_insert_new(container, index, value);
}

void jsonc_remove(struct jsonc *file, const json_t *item)
{
    struct buf *text = &file->text;
    struct jsonc_container place = place_of(file, item);
    size_t opening = place.parent_opening;
    struct jsonc_item gone = item_at(text->data, opening, place.index);
    size_t comma_before = place.index > 0 ? item_at(text->data, opening, place.index - 1).comma : 0;

    size_t start = gone.start;
    while (strchr(" \t", text->data[start - 1]))
        start--;
    /* A comment may end the line before, and must not swallow what follows the item. */
    bool ends_line = text->data[gone.comma ? gone.comma + 1 : gone.end] == '\n';
    bool is_bare = strchr(",[{", text->data[start > 1 ? start - 2 : 0]) != NULL;
    if (text->data[start - 1] == '\n' && (ends_line || is_bare))
        start--;
    if (gone.comma)
        splice(text, gone.comma, gone.comma + 1, "");
    splice(text, start, gone.end, "");
    if (!gone.comma && comma_before)
        splice(text, comma_before, comma_before + 1, "");

    size_t blank_end = opening + 1 + strspn(text->data + opening + 1, " \t\n");
    if (strchr("]}", text->data[blank_end]))
        splice(text, opening + 1, blank_end, "");
    if (json_is_array(place.parent))
        json_array_remove(place.parent, place.index);
    else
        json_object_del(place.parent, json_object_iter_key(member_at(place.parent, place.index)));
}
