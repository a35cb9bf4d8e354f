#include "executor/manifest/outline.h"

#include <sys/socket.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"

static void add_each(struct buf *out, const struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        buf_add(out, list->items[i], strlen(list->items[i]) + 1);
}

void outline_send(const struct outline *outline, int socket)
{
    CLEANUP(buf_done) struct buf message = {0};
    buf_add(&message, outline->root, strlen(outline->root) + 1);
    add_each(&message, &outline->sought);
    buf_add_char(&message, '\0');
    add_each(&message, &outline->paths);
    send(socket, message.data, message.len, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void outline_receive(int socket, struct outline *out)
{
    CLEANUP(buf_done) struct buf message = {0};
    ssize_t len = recv(socket, NULL, 0, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);
    if (len <= 0 || recv(socket, buf_extend(&message, (size_t)len), (size_t)len, 0) != len)
        return;
    struct span rest = buf_span(&message);
    struct span text;
    span_next(&rest, '\0', &text);
    out->root = span_dup(text);
    while (span_next(&rest, '\0', &text) && text.len > 0)
        strings_add_span(&out->sought, text);
    while (span_next(&rest, '\0', &text))
        strings_add_span(&out->paths, text);
}

bool outline_suits(const struct outline *outline, const struct path_rules *rules)
{
    CLEANUP(strings_done) struct strings sought = {0};
    if (!outline->root)
        return false;
    path_rules_list_sought(rules, &sought);
    for (size_t i = 0; i < sought.count; i++)
        if (!strings_sorted_contain(&outline->sought, sought.items[i]))
            return false;
    return true;
}

bool outline_covers(const struct outline *outline, const char *directory)
{
    struct span rest = {path_below(outline->root, directory), 0};
    if (!rest.data)
        return false;
    rest.len = strlen(rest.data);
    CLEANUP(buf_done) struct buf above = {0};
    for (struct span name; span_next(&rest, '/', &name);) {
        buf_add(&above, name.data, name.len);
        buf_add_char(&above, '/');
        if (strings_sorted_contain(&outline->paths, above.data))
            return false;
    }
    return true;
}

void outline_list(const struct outline *outline, const char *directory, struct strings *out)
{
    const struct strings *paths = &outline->paths;
    const char *relative = path_below(outline->root, directory);
    CLEANUP(string_free) char *start = xconcat(relative, relative[0] ? "/" : "");
    size_t first = 0;
    for (size_t end = paths->count; first < end;) {
        size_t middle = (first + end) / 2;
        if (strcmp(paths->items[middle], start) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    for (; first < paths->count && text_starts_with(paths->items[first], start); first++) {
        const char *name = paths->items[first] + strlen(start);
        strings_add_span(out, (struct span){name, strcspn(name, "/")});
    }
    strings_sort_unique(out);
}

void outline_done(struct outline *outline)
{
    string_free(&outline->root);
    strings_done(&outline->sought);
    strings_done(&outline->paths);
}
