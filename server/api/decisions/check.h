/* What the routes that decide share. */
#pragma once

#include "server/api/call.h"
#include "server/state/question.h"

/* Answers the question in the body as /v1/check does, for whomever `judge` stands for. */
MUST_USE int check_reply(struct call *call, struct judge judge, struct error *err);
