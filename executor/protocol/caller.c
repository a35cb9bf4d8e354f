#include "executor/protocol/caller.h"

#include <poll.h>
#include <stdarg.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/system/channel.h"
#include "base/text.h"

void caller_notice(const struct caller *caller, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    CLEANUP(string_free) char *text = xvasprintf(format, arguments);
    va_end(arguments);

    if (caller->front < 0)
        text_print(stderr, "writ: %s\n", text);
    else
        channel_offer(caller->front, "notice", json_pack("{s:o}", "text", json_bytes(text)));
}

void caller_show_ask(const struct caller *caller, json_t *approval)
{
    if (caller->front >= 0) {
        channel_offer(caller->front, "asking", json_pack("{s:O}", "approval", approval));
        return;
    }
    CLEANUP(buf_done) struct buf resource = {0};
    text_escape(&resource, span_of(json_peek_text(approval, "resource")));
    caller_notice(caller,
                  "%s \"%s\" waits for approval\n"
                  "  an ancestor or an admin can run: writ approvals approve %s",
                  json_peek_text(approval, "action"), buf_text(&resource),
                  json_peek_text(approval, "id"));
}

void caller_end_ask(const struct caller *caller, json_t *approval)
{
    if (caller->front >= 0)
        channel_offer(caller->front, "answered", json_pack("{s:O}", "approval", approval));
}

bool caller_interrupts(const struct caller *caller, int timeout_ms)
{
    return poll(&(struct pollfd){caller->front, POLLIN, 0}, 1, timeout_ms) > 0;
}

void caller_leave(struct caller *caller)
{
    fd_close(&caller->front);
}
