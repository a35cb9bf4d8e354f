#include "server/threads/subscribers.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "server/server.h"
#include "server/threads/background_jobs.h"

/* So that a busy server is not slowed by a search after each of its changes. */
#define ROUND_EVERY_MS 50
#define HEARTBEAT_MS 15000

/* Lookups wait while subscribers are served, so a round is done in pieces. */
#define PIECE_MS 2
#define PIECE_RECORDS 100

/* An id with no data is no event, but it moves the point from which a client resumes. */
static void add_position(struct subscriber *subscriber, struct buf *text)
{
    buf_printf(text, "id: %" PRId64 "\n\n", subscriber->position);
}

static void send_text(struct subscriber *subscriber, const struct buf *text)
{
    stream_write(subscriber->stream, buf_span(text));
    subscriber->quiet_until_ms = clock_steady_ms() + HEARTBEAT_MS;
}

void subscribers_add(struct subscribers *all, struct subscriber *subscriber,
                     struct exchange *exchange)
{
    http_add_header(exchange, "Content-Type", "text/event-stream");
    http_add_header(exchange, "X-Accel-Buffering", "no");
    subscriber->stream = stream_reply(exchange, 200);
    *APPEND(all->items, all->count) = subscriber;
    all->any = true;
    CLEANUP(buf_done) struct buf text = {0};
    add_position(subscriber, &text);
    send_text(subscriber, &text);
}

static int require_right(struct server *server, const char *id, struct error *err)
{
    READING(&server->state);
    struct token_entry *entry = NULL;
    struct chain chain;
    if (state_require_current(&server->state, err) < 0 ||
        state_live_token(&server->state, id, clock_now_s(), &entry, err) < 0)
        return -1;
    token_entry_chain(entry, &chain);
    return chain_require(&chain, server->state.policy, ACTION_ADMIN, "audit", err);
}

/* In ASCII and on one line, whatever the store has. */
static void add_event(void *text, const struct audit_row *row)
{
    struct error ignored;
    CLEANUP(buf_done) struct buf written = {0};
    CLEANUP(json_free) json_t *record = NULL;
    audit_add_record(&written, row);
    buf_printf(text, "id: %" PRId64 "\n", row->sequence);
    if (json_parse(buf_span(&written), &record, &ignored) == 0) {
        buf_add_text(text, "data: ");
        json_write_line(text, record);
    }
    buf_add_char(text, '\n');
}

struct news {
    struct store *store;
    struct audit_search search;
};

static int find_news(void *context, struct error *err)
{
    struct news *news = context;
    return audit_search(news->store, &news->search, err);
}

/* False once it is to be ended. */
static bool serve(struct server *server, struct subscriber *subscriber)
{
    struct error err;
    if (server->subscribers.dismissed || stream_is_abandoned(subscriber->stream) ||
        require_right(server, subscriber->token, &err) < 0)
        return false;
    if (!stream_has_room(subscriber->stream))
        return true;

    CLEANUP(buf_done) struct buf text = {0};
    struct news news = {server->reader,
                        {&subscriber->filter, subscriber->position, .limit = PIECE_RECORDS,
                         .found = add_event, .context = &text}};
    int result = store_read(server->reader, find_news, &news, &err);
    /* What was found may have been written after its revocation. */
    if (state_await_read(&server->state, server->reader, &err) < 0 ||
        require_right(server, subscriber->token, &err) < 0)
        return false;
    subscriber->position = news.search.position;
    server->subscribers.behind |= result == 0 && news.search.more;
    if (text.len == 0 && clock_steady_ms() >= subscriber->quiet_until_ms)
        add_position(subscriber, &text);
    if (text.len > 0)
        send_text(subscriber, &text);
    return result == 0;
}

static int serve_piece(struct job *job, struct error *err)
{
    (void)err;
    struct server *server = job->context;
    struct subscribers *all = &server->subscribers;
    int64_t started_ms = clock_steady_ms();
    if (all->unserved == 0) {
        all->unserved = all->count;
        all->behind = false;
    }
    while (all->unserved > 0 && clock_steady_ms() - started_ms < PIECE_MS) {
        size_t i = --all->unserved;
        if (serve(server, all->items[i]))
            continue;
        subscriber_free(&all->items[i]);
        all->items[i] = all->items[--all->count];
    }
    all->any = all->count > 0;
    return 0;
}

static void end_piece(struct job *job)
{
    struct server *server = job->context;
    struct subscribers *all = &server->subscribers;
    if (all->unserved > 0 || all->behind)
        background_jobs_submit(server->background_jobs, LANE_READER, job);
    else
        all->is_busy = false;
}

void subscribers_wake(struct server *server)
{
    struct subscribers *all = &server->subscribers;
    if (!all->any || all->is_busy || clock_steady_ms() < all->next_round_ms)
        return;
    all->next_round_ms = clock_steady_ms() + ROUND_EVERY_MS;
    all->is_busy = true;
    all->round = (struct job){serve_piece, .done = end_piece, .context = server, .urgent = true};
    background_jobs_submit(server->background_jobs, LANE_READER, &all->round);
}

void subscriber_free(struct subscriber **subscriber)
{
    struct subscriber *freeing = TAKE(*subscriber);
    if (!freeing)
        return;
    stream_finish(&freeing->stream);
    audit_filter_done(&freeing->filter);
    free(freeing->token);
    free(freeing);
}

void subscribers_done(struct subscribers *all)
{
    while (all->count > 0)
        subscriber_free(&all->items[--all->count]);
    free(TAKE(all->items));
}
