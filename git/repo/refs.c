#include "git/repo/refs.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "git/repo/beneath.h"

#define LOOSE_MAX_BYTES 4096
#define SYMBOLIC "ref: "

bool refs_is_object_id(struct span text)
{
    for (size_t i = 0; i < text.len; i++)
        if (!(text.data[i] >= '0' && text.data[i] <= '9') &&
            !(text.data[i] >= 'a' && text.data[i] <= 'f'))
            return false;
    return text.len == 40 || text.len == 64;
}

/* Enough of git's rules to make a name safe as a path and in a line. */
static bool is_name(struct span name)
{
    for (size_t i = 0; i < name.len; i++) {
        unsigned char byte = (unsigned char)name.data[i];
        bool starts_segment = i > 0 && name.data[i - 1] == '/';
        if (byte <= ' ' || byte == 0x7f || (starts_segment && (byte == '.' || byte == '/')))
            return false;
    }
    return span_starts_with(name, "refs/") && name.data[name.len - 1] != '/' &&
           memcmp(name.data + name.len - strlen(".lock"), ".lock", strlen(".lock")) != 0;
}

static bool is_value(struct span text)
{
    size_t skip = strlen(SYMBOLIC);
    return span_starts_with(text, SYMBOLIC)
               ? is_name((struct span){text.data + skip, text.len - skip})
               : refs_is_object_id(text);
}

const char *refs_short_name(const char *branch)
{
    return branch + (text_starts_with(branch, REFS_BRANCHES) ? strlen(REFS_BRANCHES) : 0);
}

void refs_add(struct refs *refs, const char *name, const char *value)
{
    *APPEND(refs->items, refs->count) = (struct ref){xstrdup(name), xstrdup(value)};
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct ref *)left)->name, ((const struct ref *)right)->name);
}

/* Orders pointers by name and then by address, since qsort need not be stable. */
static int compare_places(const void *left, const void *right)
{
    const struct ref *first = *(const struct ref *const *)left;
    const struct ref *second = *(const struct ref *const *)right;
    int order = compare_names(first, second);
    return order ? order : (first > second) - (first < second);
}

void refs_sort(struct refs *refs)
{
    struct ref **order = xcalloc(refs->count + 1, sizeof(*order));
    for (size_t i = 0; i < refs->count; i++)
        order[i] = &refs->items[i];
    qsort(order, refs->count, sizeof(*order), compare_places);

    struct refs sorted = {0};
    for (size_t i = 0; i < refs->count; i++)
        if (i == 0 || compare_names(order[i], &sorted.items[sorted.count - 1]) != 0)
            *APPEND(sorted.items, sorted.count) =
                (struct ref){TAKE(order[i]->name), TAKE(order[i]->value)};
    free(order);
    refs_done(refs);
    *refs = sorted;
}

const char *refs_get(const struct refs *refs, const char *name)
{
    const struct ref key = {.name = (char *)name};
    const struct ref *found =
        refs->count ? bsearch(&key, refs->items, refs->count, sizeof(key), compare_names) : NULL;
    return found ? found->value : NULL;
}

void refs_done(struct refs *refs)
{
    for (size_t i = 0; i < refs->count; i++) {
        free(refs->items[i].name);
        free(refs->items[i].value);
    }
    free(refs->items);
    *refs = (struct refs){0};
}

static int read_or_empty(int top, const char *path, struct buf *out, struct error *err)
{
    return beneath_read(top, path, REFS_MAX_BYTES, out, err) < 0 && err->code != ERR_NOT_FOUND ? -1
                                                                                               : 0;
}

int refs_read_packed(int top, const char *path, struct refs *out, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    if (read_or_empty(top, path, &text, err) < 0)
        return -1;
    struct span rest = buf_span(&text);
    for (struct span line; span_next(&rest, '\n', &line);) {
        const char *space = memrchr(line.data, ' ', line.len);
        if (!space)
            continue;
        struct span value = {line.data, (size_t)(space - line.data)};
        struct span name = {space + 1, line.len - value.len - 1};
        if (is_value(value) && is_name(name))
            *APPEND(out->items, out->count) = (struct ref){span_dup(name), span_dup(value)};
    }
    return 0;
}

/* *out stays NULL if the file is missing or holds no value. */
static int read_value(int top, const char *name, char **out, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    if (beneath_read(top, name, LOOSE_MAX_BYTES, &text, err) < 0)
        return err->code == ERR_SYSTEM ? -1 : 0;
    struct span value = span_trim(buf_span(&text));
    if (is_value(value))
        *out = span_dup(value);
    return 0;
}

int refs_read_loose(int top, bool (*enter)(const char *path), struct refs *out, struct error *err)
{
    CLEANUP(strings_done) struct strings names = {0};
    if (beneath_walk(top, "refs", enter, &names, NULL, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(string_free) char *value = NULL;
        if (is_name(span_of(names.items[i])) && read_value(top, names.items[i], &value, err) < 0)
            return -1;
        if (value)
            refs_add(out, names.items[i], value);
    }
    return 0;
}

int refs_read(int top, bool (*enter)(const char *path), struct refs *out, struct error *err)
{
    /* Git packs a ref before it removes the loose one, so in this order none is missed. */
    if (refs_read_loose(top, enter, out, err) < 0 ||
        refs_read_packed(top, "packed-refs", out, err) < 0)
        return -1;
    refs_sort(out);
    return 0;
}

void refs_format(struct buf *out, const struct refs *refs)
{
    for (size_t i = 0; i < refs->count; i++)
        buf_printf(out, "%s %s\n", refs->items[i].value, refs->items[i].name);
}

static int find_packed(int top, const char *name, char **out, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    if (read_or_empty(top, "packed-refs", &text, err) < 0)
        return -1;
    CLEANUP(string_free) char *ending = xasprintf(" %s\n", name);
    const char *start = buf_text(&text);
    const char *end = memmem(start, text.len, ending, strlen(ending));
    const char *before = end ? memrchr(start, '\n', (size_t)(end - start)) : NULL;
    if (before)
        start = before + 1;
    if (end)
        *out = xstrndup(start, (size_t)(end - start));
    return 0;
}

int refs_resolve(int top, const char *name, char **out, struct error *err)
{
    CLEANUP(string_free) char *value = NULL;
    if (is_name(span_of(name)) && (read_value(top, name, &value, err) < 0 ||
                                   (!value && find_packed(top, name, &value, err) < 0)))
        return -1;
    *out = value && refs_is_object_id(span_of(value)) ? TAKE(value) : NULL;
    return 0;
}

int refs_read_head(int admin, int common, struct head *out, struct error *err)
{
    CLEANUP(string_free) char *value = NULL;
    if (read_value(admin, "HEAD", &value, err) < 0)
        return -1;
    if (!value)
        return error_set(err, ERR_NOT_FOUND, "git's HEAD is damaged; `git status` will say more");
    if (!text_starts_with(value, SYMBOLIC)) {
        *out = (struct head){.commit = TAKE(value)};
        return 0;
    }
    char *commit = NULL;
    if (refs_resolve(common, value + strlen(SYMBOLIC), &commit, err) < 0)
        return -1;
    *out = (struct head){xstrdup(value + strlen(SYMBOLIC)), commit};
    return 0;
}

void head_done(struct head *head)
{
    string_free(&head->branch);
    string_free(&head->commit);
}
