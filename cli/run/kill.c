#include <stdio.h>

#include "cli/kit/lookup.h"
#include "cli/kit/output.h"
#include "cli/kit/show.h"
#include "cli/kit/verb.h"

static int run(const struct arguments *arguments, struct error *err)
{
    const char *id = arguments->operands.items[0];
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *body = json_object();
    CLEANUP(json_free) json_t *reply = NULL;
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        lookup_call(&session, COLLECTION_RUNS, id, "kill", body, &reply, err) < 0)
        return -1;
    size_t runs = json_array_size(json_object_get(reply, "runs_ended"));
    if (!output_json(arguments, reply))
        printf("Ended %zu run%s.\n", runs, output_plural(runs));
    return show_unanswered(reply);
}

const struct verb verb_kill = {
    .name = "kill",
    .summary = "End a run and all its processes, and leave its token live",
    .details = "It returns once the run has ended. The start of an id is enough.\n",
    .examples = "run=$(writ run --detach --token-file web.jwt -- npm start)\n"
                "writ kill \"$run\"\n",
    .syntax = {"RUN", 1, .max_operands = 1},
    .run = run,
};
