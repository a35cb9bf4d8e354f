/* The thread that drives every transfer, and cuts those that have lost their right. */
#pragma once

#include "server/approval/authority.h"
#include "server/approval/final_decision.h"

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

/* One request with a secret. All is borrowed. */
struct broker_use {
    const char *token; /* the id */
    const char *secret;
    const char *route;            /* NAME METHOD PATH, in normal form */
    const struct rights *project; /* as in struct chain */
    struct authority authority;   /* of an approval that was used up for it, or zero */
};

/* Under the read lock. Fails if it is denied or the secret is missing, so *out allows or asks. */
MUST_USE int broker_judge(const struct server *server, const struct broker_use *use,
                          struct final_decision *out, struct error *err);

/* Borrows from both. */
struct question broker_question(const struct token_entry *entry, const char *route);

/* Fails, in the decision's words, unless it is an allow. */
int broker_refuse(const struct decision *decision, const char *route, struct error *err);
