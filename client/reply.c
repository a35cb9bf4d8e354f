#include "client/reply.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

static int unreadable(const char *fault, struct error *err)
{
    return error_set(err, ERR_UNREACHABLE, "the answer is not a Writ server's: %s", fault);
}

static bool parse_status_line(struct span line, struct reply_head *head)
{
    struct span version = {0};
    struct span code = {0};
    int64_t status = 0;
    if (!span_next(&line, ' ', &version) || !span_next(&line, ' ', &code) || code.len != 3 ||
        !text_to_number(code, 599, &status) || status < 200)
        return false;
    head->status = (int)status;
    head->closes = span_equals(version, "HTTP/1.0");
    return head->closes || span_equals(version, "HTTP/1.1");
}

static int parse_fields(struct span fields, struct reply_head *head, struct error *err)
{
    int64_t length = -1;
    for (struct span line, name; span_next(&fields, '\n', &line);) {
        if (!memchr(line.data, ':', line.len) || !span_next(&line, ':', &name))
            return unreadable("a header has no name", err);
        struct span value = span_trim(line);
        if (span_equals_any_case(name, "Transfer-Encoding"))
            return unreadable("it has a transfer encoding", err);
        if (span_equals_any_case(name, "Connection") && span_equals_any_case(value, "close"))
            head->closes = true;
        if (span_equals_any_case(name, "Content-Length") &&
            (length >= 0 || !text_to_number(value, REPLY_BODY_MAX_BYTES, &length)))
            return unreadable("its length is repeated, malformed or over 64 MiB", err);
    }
    if (length < 0)
        return unreadable("it has no length", err);
    head->body_len = (size_t)length;
    return 0;
}

int reply_parse_head(struct span bytes, struct reply_head *out, struct error *err)
{
    size_t window = bytes.len < REPLY_HEAD_MAX_BYTES ? bytes.len : REPLY_HEAD_MAX_BYTES;
    const char *end = memmem(bytes.data, window, "\r\n\r\n", 4);
    if (!end)
        return window < REPLY_HEAD_MAX_BYTES ? 0 : unreadable("its headers do not end", err);

    struct span rest = {bytes.data, (size_t)(end - bytes.data)};
    struct reply_head head = {.len = rest.len + 4};
    struct span status_line = {0};
    if (!span_next(&rest, '\n', &status_line) || !parse_status_line(span_trim(status_line), &head))
        return unreadable("it is not HTTP/1.1", err);
    if (parse_fields(rest, &head, err) < 0)
        return -1;
    *out = head;
    return 0;
}

int reply_parse_body(int status, struct span body, json_t **out, struct error *err)
{
    CLEANUP(json_free) json_t *document = NULL;
    if (json_parse(body, &document, err) < 0 || !json_is_object(document) ||
        (status >= 300 && !json_is_string(json_object_get(document, "detail")))) {
        CLEANUP(string_free) char *fault = xasprintf("status %d with an unknown body", status);
        return unreadable(fault, err);
    }
    *out = TAKE(document);
    return 0;
}
