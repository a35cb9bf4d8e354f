/* What an executor decided by itself, on its run's grant, and tells the server afterwards. */
#pragma once

#include "server/state/question.h"
#include "server/state/run.h"

/*
 * Takes "decided", a list of {"action","resource","decision"}, out of an untrusted body and notes
 * it in the journal, but for items that are malformed. For the writer's thread.
 */
MUST_USE int report_note(const struct server *server, const struct run *run, json_t *body,
                         struct error *err);
