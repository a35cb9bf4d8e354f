#include "server/http/stream.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "server/http/exchange.h"

#define BLOCK_BYTES ((size_t)32 << 10)
#define ROOM_BYTES ((size_t)512 << 10)

enum stream_state { FLOW_OPEN, FLOW_FINISHED, FLOW_CUT };

/* Whichever of the writer and the connection leaves last frees it. */
struct stream {
    pthread_mutex_t mutex;
    struct exchange *exchange; /* NULL once the connection has left */
    enum stream_state flow;
    struct buf unread;
    bool parked;
};

static void unlock(struct stream *stream)
{
    bool unused = !stream->exchange && stream->flow != FLOW_OPEN;
    pthread_mutex_unlock(&stream->mutex);
    if (!unused)
        return;
    pthread_mutex_destroy(&stream->mutex);
    buf_done(&stream->unread);
    free(stream);
}

static ssize_t take_block(struct stream *stream, char *block, size_t size)
{
    struct exchange *exchange = stream->exchange;
    size_t len = stream->unread.len < size ? stream->unread.len : size;
    if (stream->flow == FLOW_CUT)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (len > 0) {
        memcpy(block, stream->unread.data, len);
        buf_consume(&stream->unread, len);
        connection_start_clock(&exchange->http->connections, exchange->connection);
        return (ssize_t)len;
    }
    if (stream->flow == FLOW_FINISHED)
        return MHD_CONTENT_READER_END_OF_STREAM;
    stream->parked = stream->parked || exchange_park(exchange);
    return stream->parked ? 0 : MHD_CONTENT_READER_END_WITH_ERROR;
}

static ssize_t on_read(void *context, uint64_t position, char *block, size_t size)
{
    (void)position;
    struct stream *stream = context;
    pthread_mutex_lock(&stream->mutex);
    ssize_t result = take_block(stream, block, size);
    pthread_mutex_unlock(&stream->mutex);
    return result;
}

struct stream *stream_reply(struct exchange *exchange, unsigned status)
{
    struct stream *stream = xcalloc(1, sizeof(*stream));
    pthread_mutex_init(&stream->mutex, NULL);
    stream->exchange = exchange;
    exchange->stream = stream;
    exchange_respond(
        exchange, status,
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, on_read, stream, NULL));
    return stream;
}

void stream_leave(struct stream *stream)
{
    pthread_mutex_lock(&stream->mutex);
    stream->exchange = NULL;
    unlock(stream);
}

bool stream_has_room(struct stream *stream)
{
    pthread_mutex_lock(&stream->mutex);
    bool has_room = !stream->exchange || stream->unread.len < ROOM_BYTES;
    pthread_mutex_unlock(&stream->mutex);
    return has_room;
}

bool stream_is_abandoned(struct stream *stream)
{
    pthread_mutex_lock(&stream->mutex);
    bool abandoned = !stream->exchange || http_is_abandoned(stream->exchange);
    pthread_mutex_unlock(&stream->mutex);
    return abandoned;
}

static void wake_reader(struct stream *stream)
{
    if (stream->parked)
        exchange_resume(stream->exchange);
    stream->parked = false;
}

void stream_write(struct stream *stream, struct span bytes)
{
    pthread_mutex_lock(&stream->mutex);
    if (stream->exchange && bytes.len > 0) {
        buf_add(&stream->unread, bytes.data, bytes.len);
        wake_reader(stream);
    }
    pthread_mutex_unlock(&stream->mutex);
}

static void end(struct stream *stream, enum stream_state flow)
{
    if (!stream)
        return;
    pthread_mutex_lock(&stream->mutex);
    stream->flow = flow;
    wake_reader(stream);
    unlock(stream);
}

void stream_finish(struct stream **stream)
{
    end(TAKE(*stream), FLOW_FINISHED);
}

void stream_cut(struct stream **stream)
{
    end(TAKE(*stream), FLOW_CUT);
}
