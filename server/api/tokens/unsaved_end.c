#include "server/api/tokens/unsaved_end.h"

#include "server/housekeeping/pending_revocations.h"

struct unsaved_end {
    json_t *ending;
    bool suffices;
};

static void unsaved_end_done(void *note)
{
    json_free(&((struct unsaved_end *)note)->ending);
}

static struct unsaved_end *note_of(struct call *call)
{
    static const struct note_kind kind = {sizeof(struct unsaved_end), unsaved_end_done};
    return call_note(call, &kind);
}

static void hold_unsaved(struct job *job, const struct error *cause)
{
    struct call *call = job->context;
    struct author author = call_author(call);
    bool lasts = pending_revocations_hold(call->server, &author, note_of(call)->ending);
    /* Other servers learn of it only from the store. */
    if (lasts && note_of(call)->suffices && !store_is_shared(call->server->store))
        job->failed = false;
    else if (call->server->state.has_unsaved)
        error_format(&job->err, ERR_SYSTEM,
                     "the server could not save the change: %s; the tokens or runs are "
                     "stopped%s, so check its disk and repeat this",
                     cause->message,
                     lasts ? " on this server, but no more is done"
                           : ", but a restart would undo that");
}

void unsaved_end_prepare(struct call *call, json_t *ending)
{
    call->job.unsaved = hold_unsaved;
    note_of(call)->ending = ending;
}

void unsaved_end_suffices(struct call *call)
{
    note_of(call)->suffices = true;
}
