#include "server/broker/broker.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "server/approval/ruling.h"
#include "server/broker/transfer.h"
#include "server/broker/vault.h"
#include "server/mailbox.h"
#include "server/server.h"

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
    bool started;
    atomic_bool changed;
    atomic_bool hurried;
    struct transfer **transfers;
    size_t count;
};

int broker_require(const struct server *server, const char *id, const char *secret,
                   struct error *err)
{
    struct entry *entry = NULL;
    if (state_require_current(&server->state, err) < 0 ||
        state_live_token(&server->state, id, clock_now_s(), &entry, err) < 0)
        return -1;
    struct judge judge = judge_for(server, entry);
    struct question question = {"secret", secret, .repo = judge.claims->repo};
    struct ruling ruling;
    CLEANUP(request_done) struct request request = {0};
    if (question_locate(&judge, &question, &request, err) < 0 ||
        ruling_make(&judge, &question, &ruling, err) < 0 ||
        decision_require(&ruling.decision, &request, err) < 0)
        return -1;
    if (!json_object_get(state_items(&server->state, ITEM_SECRET), secret))
        return error_set(err, ERR_NOT_FOUND,
                         "there is no secret \"%s\"; an admin can run: writ secret set %s", secret,
                         secret);
    return 0;
}

static int require_standing(struct broker *broker, struct transfer *transfer, struct error *err)
{
    if (broker->hurried)
        return error_set(err, ERR_UNREACHABLE, "the server is stopping; try again");
    if (transfer_is_abandoned(transfer))
        return error_set(err, ERR_USAGE, "the client closed its side of the connection");
    READING(&broker->server->state);
    return broker_require(broker->server, transfer->token, transfer->secret, err);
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
    if (curl_multi_add_handle(broker->multi, transfer->curl) != CURLM_OK)
        abort();
    *APPEND(broker->transfers, broker->count) = transfer;
}

static void drop(struct broker *broker, size_t at)
{
    curl_multi_remove_handle(broker->multi, broker->transfers[at]->curl);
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
    curl_multi_perform(broker->multi, &ignored);
    for (const CURLMsg *news; (news = curl_multi_info_read(broker->multi, &ignored));) {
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
        curl_multi_poll(broker->multi, NULL, 0, drive(broker), NULL);
    }
    return NULL;
}

int broker_start(struct server *server, struct broker **out, struct error *err)
{
    unsetenv("SSLKEYLOGFILE"); /* whoever read that file could read the keys off the wire */
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_set(err, ERR_SYSTEM, "cannot set up libcurl");
    CLEANUP(broker_free) struct broker *broker = xcalloc(1, sizeof(*broker));
    broker->server = server;
    mailbox_init(&broker->mailbox);
    broker->multi = curl_multi_init();
    errno = broker->multi ? pthread_create(&broker->thread, NULL, work, broker) : ENOMEM;
    broker->started = errno == 0;
    if (!broker->started)
        return error_errno(err, "cannot start the broker's thread");
    *out = TAKE(broker);
    return 0;
}

void broker_submit(struct broker *broker, struct transfer *transfer)
{
    mailbox_post(&broker->mailbox, transfer);
    curl_multi_wakeup(broker->multi);
}

void broker_review(struct broker *broker)
{
    broker->changed = true;
    curl_multi_wakeup(broker->multi);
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
    if (freeing->started) {
        curl_multi_wakeup(freeing->multi);
        pthread_join(freeing->thread, NULL);
    }
    freeing->hurried = true;
    review(freeing);
    curl_multi_cleanup(freeing->multi);
    curl_global_cleanup();
    mailbox_done(&freeing->mailbox);
    free(freeing->transfers);
    free(freeing);
}
