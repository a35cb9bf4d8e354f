/* The thread that drives every transfer, and cuts those that have lost their right. */
#pragma once

#include "base/error.h"
#include "policy/rights.h"

struct broker;
struct server;
struct transfer;

/* Before any other thread starts, since it changes the environment. */
MUST_USE struct broker *broker_new(struct server *server);

/* On the writer's thread, before each transfer is made. The first call starts the thread. */
MUST_USE int broker_start(struct broker *broker, struct error *err);

/* From any thread. Takes the transfer, and sees that its exchange gets a reply. */
void broker_submit(struct broker *broker, struct transfer *transfer);

/* From any thread, after a change that could take a right away. */
void broker_review(struct broker *broker);

/* Cuts every transfer, and each that is submitted later. */
void broker_hurry(struct broker *broker);

void broker_free(struct broker **broker);

/* Under the read lock: fails unless the secret exists and the live token `id` may use it. `project`
 * is as in struct chain. */
MUST_USE int broker_require(const struct server *server, const char *id, const char *secret,
                            const struct rights *project, struct error *err);
