#include "server/broker/broker.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "server/broker/libcurl.h"
#include "server/broker/transfer.h"
#include "server/broker/vault.h"
#include "server/server.h"
#include "server/threads/mailbox.h"

#define MAX_TRANSFERS 4096
#define MAX_TRANSFERS_OF_TOKEN 256

/* Neither expiry nor a client that leaves or reads on makes any noise, so they are looked for. */
#define REVIEW_EVERY_MS 250
#define PAUSED_NAP_MS 2
#define IDLE_NAP_MS 60000

struct broker {
    struct server *server;
    CURLM *multi;
    struct mailbox mailbox;
    pthread_t thread;
    atomic_bool started;
    atomic_bool changed;
    atomic_bool hurried;
    struct transfer **transfers;
    size_t count;
};

struct question broker_question(const struct token_entry *entry, const char *route)
{
    return (struct question){"secret", route, .repo = entry->record->claims.repo};
}

int broker_refuse(const struct decision *decision, const char *route, struct error *err)
{
    const struct request request = {ACTION_SECRET, .resource = (char *)route};
    return decision_require(decision, &request, err);
}

int broker_judge(const struct server *server, const struct broker_use *use,
                 struct final_decision *out, struct error *err)
{
    struct token_entry *entry = NULL;
    if (state_require_current(&server->state, err) < 0 ||
        state_live_token(&server->state, use->token, clock_now_s(), &entry, err) < 0)
        return -1;
    struct judge judge = judge_for(server, entry);
    judge.chain.project = use->project;
    struct question question = broker_question(entry, use->route);
    if (final_decision_make(&judge, &question, out, err) < 0)
        return -1;
    if (out->decision.effect == EFFECT_DENY)
        return broker_refuse(&out->decision, use->route, err);
    if (out->decision.effect == EFFECT_ASK && authority_holds(&use->authority, &judge, &question))
        out->decision.effect = EFFECT_ALLOW;
    if (!json_object_get(state_items(&server->state, ITEM_SECRET), use->secret))
        return error_set(err, ERR_NOT_FOUND,
                         "there is no secret \"%s\"; an admin can run: writ secret set %s",
                         use->secret, use->secret);
    return 0;
}

static int require_standing(struct broker *broker, struct transfer *transfer, struct error *err)
{
    if (broker->hurried)
        return error_set(err, ERR_UNREACHABLE, "the server is stopping; try again");
    if (transfer_is_abandoned(transfer))
        return error_set(err, ERR_USAGE, "the client closed its side of the connection");
    READING(&broker->server->state);
    struct broker_use use = {transfer->token, transfer->secret, transfer->route,
                             .authority = transfer->authority};
    struct final_decision final;
    return broker_judge(broker->server, &use, &final, err) < 0
               ? -1
               : broker_refuse(&final.decision, transfer->route, err);
}

static int require_room(const struct broker *broker, const char *token, struct error *err)
{
    size_t own = 0;
    for (size_t i = 0; i < broker->count; i++)
        own += strcmp(broker->transfers[i]->token, token) == 0;
    if (own >= MAX_TRANSFERS_OF_TOKEN || broker->count >= MAX_TRANSFERS)
        return error_set(err, ERR_UNREACHABLE,
                         "the broker carries %d requests at once, and %d for one token; try again",
                         MAX_TRANSFERS, MAX_TRANSFERS_OF_TOKEN);
    return 0;
}

static void begin(struct broker *broker, struct transfer *transfer)
{
    struct error why;
    if (require_standing(broker, transfer, &why) < 0 ||
        require_room(broker, transfer->token, &why) < 0) {
        transfer_cut(transfer, &why);
        transfer_free(&transfer);
        return;
    }
    if (libcurl->multi_add_handle(broker->multi, transfer->curl) != CURLM_OK)
        abort();
    *APPEND(broker->transfers, broker->count) = transfer;
}

static void drop(struct broker *broker, size_t at)
{
    libcurl->multi_remove_handle(broker->multi, broker->transfers[at]->curl);
    transfer_free(&broker->transfers[at]);
    broker->transfers[at] = broker->transfers[--broker->count];
}

static void review(struct broker *broker)
{
    struct error why;
    for (size_t i = broker->count; i-- > 0;) {
        if (require_standing(broker, broker->transfers[i], &why) == 0)
            continue;
        transfer_cut(broker->transfers[i], &why);
        drop(broker, i);
    }
}

/* Gives how long the thread may sleep if no socket stirs. */
static int drive(struct broker *broker)
{
    int ignored = 0;
    for (size_t i = 0; i < broker->count; i++)
        transfer_resume(broker->transfers[i]);
    libcurl->multi_perform(broker->multi, &ignored);
    for (const CURLMsg *news; (news = libcurl->multi_info_read(broker->multi, &ignored));) {
        size_t at = 0;
        while (broker->transfers[at]->curl != news->easy_handle)
            at++;
        transfer_conclude(broker->transfers[at], news->data.result);
        drop(broker, at);
    }
    for (size_t i = 0; i < broker->count; i++)
        if (broker->transfers[i]->paused)
            return PAUSED_NAP_MS;
    return broker->count > 0 ? REVIEW_EVERY_MS : IDLE_NAP_MS;
}

static void *work(void *context)
{
    struct broker *broker = context;
    struct mail mail;
    for (int64_t review_ms = 0; mailbox_take(&broker->mailbox, 0, &mail); mail_done(&mail)) {
        if (atomic_exchange(&broker->changed, false) || clock_steady_ms() >= review_ms) {
            review(broker);
            review_ms = clock_steady_ms() + REVIEW_EVERY_MS;
        }
        for (size_t i = 0; i < mail.count; i++)
            begin(broker, mail.items[i]);
        libcurl->multi_poll(broker->multi, NULL, 0, drive(broker), NULL);
    }
    return NULL;
}

struct broker *broker_new(struct server *server)
{
    unsetenv("SSLKEYLOGFILE"); /* whoever read that file could read the keys off the wire */
    struct broker *broker = xcalloc(1, sizeof(*broker));
    broker->server = server;
    mailbox_init(&broker->mailbox);
    return broker;
}

int broker_start(struct broker *broker, struct error *err)
{
    if (broker->started)
        return 0;
    if (libcurl_load(err) < 0)
        return -1;
    if (!broker->multi)
        broker->multi = libcurl->multi_init();
    errno = broker->multi ? pthread_create(&broker->thread, NULL, work, broker) : ENOMEM;
    broker->started = errno == 0;
    return broker->started ? 0 : error_errno(err, "cannot start the broker's thread");
}

static void wake(struct broker *broker)
{
    if (broker->started)
        libcurl->multi_wakeup(broker->multi);
}

void broker_submit(struct broker *broker, struct transfer *transfer)
{
    mailbox_post(&broker->mailbox, transfer);
    wake(broker);
}

void broker_review(struct broker *broker)
{
    broker->changed = true;
    wake(broker);
}

void broker_hurry(struct broker *broker)
{
    broker->hurried = true;
    broker_review(broker);
}

void broker_free(struct broker **broker)
{
    struct broker *freeing = TAKE(*broker);
    if (!freeing)
        return;
    mailbox_close(&freeing->mailbox);
    wake(freeing);
    if (freeing->started)
        pthread_join(freeing->thread, NULL);
    freeing->hurried = true;
    review(freeing);
    if (freeing->multi)
        libcurl->multi_cleanup(freeing->multi);
    mailbox_done(&freeing->mailbox);
    free(freeing->transfers);
    free(freeing);
}
