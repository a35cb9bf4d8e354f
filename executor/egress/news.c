#include "executor/egress/news.h"

#include <poll.h>
#include <string.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "executor/run/run_state.h"

/* The type of a message is the counter that it raises in the host's entry. */
static void tell(int news, const char *type, const char *host, const char *text)
{
    channel_send(news, type,
                 json_pack("{s:o, s:o}", "host", json_bytes(host), "text", json_bytes(text)));
}

void news_of_connection(int news, const char *host)
{
    tell(news, "connected", host, NULL);
}

void news_of_failure(int news, const char *host, const struct error *why)
{
    bool refused = why->code == ERR_DENIED || why->code == ERR_NEEDS_APPROVAL;
    tell(news, refused ? "denied" : "failed_to_connect", host, why->message);
}

void news_offer_failure(int news, const char *host, const struct error *why)
{
    if (poll(&(struct pollfd){news, POLLOUT, 0}, 1, 0) > 0)
        news_of_failure(news, host, why);
}

void news_of_ask(int news, const char *host, const char *approval)
{
    CLEANUP(string_free)
    char *text = xasprintf("net \"%s\" waits for approval\n  an ancestor or an admin can run: "
                           "writ approvals approve %s",
                           host, approval);
    tell(news, "asked", host, text);
}

/* NULL once the list is full. */
static json_t *entry_for(json_t *hosts, const json_t *host)
{
    for (size_t i = 0; i < json_array_size(hosts); i++)
        if (json_equal(json_object_get(json_array_get(hosts, i), "host"), host))
            return json_array_get(hosts, i);
    if (json_array_size(hosts) == NEWS_MAX_HOSTS)
        return NULL;
    json_t *entry = json_pack("{s:O, s:i, s:i, s:i, s:i}", "host", host, "connected", 0, "denied",
                              0, "asked", 0, "failed_to_connect", 0);
    json_array_append_new(hosts, entry);
    return entry;
}

bool news_take(int news, struct run *run, size_t *notices)
{
    CLEANUP(message_done) struct message message = {0};
    struct error ignored;
    if (channel_receive(news, &message, &ignored) < 0)
        return false;
    const json_t *host = json_object_get(message.body, "host");
    json_t *counter = json_object_get(entry_for(json_object_get(run->report, "hosts"), host),
                                      json_peek_text(message.body, "type"));
    json_int_t before = json_integer_value(counter);
    json_integer_set(counter, before + 1);

    /* Clients retry, so a host's first trouble is told and the rest counted. Each ask is new. */
    CLEANUP(string_free) char *text = json_to_bytes(json_object_get(message.body, "text"));
    if (!counter || !text || (before > 0 && !message_is(&message, "asked")))
        return true;
    if (message_is(&message, "denied"))
        report_denial(run->report, "net", json_peek_text(message.body, "host"), text);
    if (++*notices <= NEWS_MAX_NOTICES)
        run_notice(run, "%s", text);
    if (*notices == NEWS_MAX_NOTICES)
        run_notice(run, "further trouble with hosts is in the report alone");
    return true;
}
