#include "executor/egress/events.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/system/channel.h"

static void tell(int news, enum host_event event, const char *host, const char *text,
                 bool grantable)
{
    channel_send(news, "news",
                 json_pack("{s:i, s:o, s:o, s:b}", "event", (int)event, "host", json_bytes(host),
                           "text", json_bytes(text), "grantable", grantable));
}

void egress_event_of_connection(int news, const char *host)
{
    tell(news, HOST_CONNECTED, host, NULL, false);
}

void egress_event_of_failure(int news, const char *host, const struct error *why)
{
    bool refused = why->code == ERR_DENIED || why->code == ERR_NEEDS_APPROVAL;
    tell(news, refused ? HOST_DENIED : HOST_FAILED, host, why->message, why->grantable);
}

void egress_event_offer_failure(int news, const char *host, const struct error *why)
{
    if (poll(&(struct pollfd){news, POLLOUT, 0}, 1, 0) > 0)
        egress_event_of_failure(news, host, why);
}

void egress_event_of_ask(int news, const char *host, const char *approval)
{
    CLEANUP(string_free)
    char *text = xasprintf("net \"%s\" waits for approval\n  an ancestor or an admin can run: "
                           "writ approvals approve %s",
                           host, approval);
    tell(news, HOST_ASKED, host, text, false);
}

/* NULL once the list is full. */
static struct host_use *entry_for(struct egress_events *digest, const char *host)
{
    for (size_t i = 0; i < digest->host_count; i++)
        if (strcmp(digest->hosts[i].host, host) == 0)
            return &digest->hosts[i];
    if (digest->host_count == EGRESS_EVENTS_MAX_HOSTS)
        return NULL;
    struct host_use *entry = APPEND(digest->hosts, digest->host_count);
    entry->host = xstrdup(host);
    return entry;
}

bool egress_events_take(int news, struct egress_events *digest, const struct caller *caller,
                        struct denials *denials)
{
    CLEANUP(message_done) struct message message = {0};
    CLEANUP(string_free) char *host = NULL;
    int64_t event = 0;
    struct error ignored;
    if (channel_receive(news, &message, &ignored) < 0 ||
        json_get_text(message.body, "host", REQUIRED, &host, &ignored) < 0 ||
        json_get_integer(message.body, "event", REQUIRED, 0, HOST_EVENTS - 1, &event, &ignored) < 0)
        return false;
    struct host_use *entry = entry_for(digest, host);
    if (!entry)
        return true;
    bool first = entry->counts[event]++ == 0;

    /* Clients retry, so a host's first trouble is told and the rest counted. Each ask is new. */
    CLEANUP(string_free) char *text = json_to_bytes(json_object_get(message.body, "text"));
    if (!text || (!first && event != HOST_ASKED))
        return true;
    if (event == HOST_DENIED)
        denials_add(denials, "net", host, text,
                    json_is_true(json_object_get(message.body, "grantable")));
    if (++digest->notices <= EGRESS_EVENTS_MAX_NOTICES)
        caller_notice(caller, "%s", text);
    if (digest->notices == EGRESS_EVENTS_MAX_NOTICES)
        caller_notice(caller, "further trouble with hosts is in the report alone");
    return true;
}

void egress_events_done(struct egress_events *digest)
{
    for (size_t i = 0; i < digest->host_count; i++)
        free(digest->hosts[i].host);
    free(digest->hosts);
    *digest = (struct egress_events){0};
}
