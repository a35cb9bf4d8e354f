/*
 * --join: a supervisor hands its sandbox's network to another of the same user. They meet on an
 * abstract socket of the host, which no sandbox can reach. The server decides who may ask.
 */
#pragma once

#include "base/error.h"

MUST_USE int join_listen(const char *run_id, int *listener, struct error *err);

/* In place of a network in which a joiner would have the run's rights. */
#define JOIN_PRIVATE (-2)

/* Answers one caller. `network` is -1 if there is none to share. */
void join_serve(int listener, int network);

MUST_USE int join_fetch(const char *run_id, int *network, struct error *err);
