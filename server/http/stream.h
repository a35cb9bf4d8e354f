/* A reply whose body is written bit by bit, by one thread that never has to wait for the client. */
#pragma once

#include "server/http/http.h"

struct stream;

/* Like http_reply. The caller must end the stream, and before http_free. */
MUST_USE struct stream *stream_reply(struct exchange *exchange, unsigned status);

/* Whether the client has read enough for more to be written. */
bool stream_has_room(struct stream *stream);

/* Whether the client has left. What is written from then on is dropped. */
bool stream_is_abandoned(struct stream *stream);

void stream_write(struct stream *stream, struct span bytes);

/* Sends what is left, and then the end of the body. */
void stream_finish(struct stream **stream);

/* Drops what is left and closes the connection, so that the client knows the body to be cut. */
void stream_cut(struct stream **stream);
