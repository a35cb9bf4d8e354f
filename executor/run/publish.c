#include "executor/run/publish.h"

struct published run_publish(const struct caller *caller, const struct admitted *admitted,
                             const struct prepared *prepared, const struct supervised *supervised)
{
    struct published out = {0};
    prepared_sweep(prepared, caller, &out.denials);
    if (!supervised->command || !prepared->publisher)
        return out;

    out.commits_refused = publisher_finish(prepared->publisher, supervised->may_publish,
                                           &out.publication, &out.denials);
    const struct lease *lease = admitted->lease;
    out.overtaken = supervised->may_publish && lease->over;
    if (out.overtaken)
        out.ending = ending_of_stop(lease->outcome, lease->reason);
    return out;
}

void published_done(struct published *published)
{
    publication_done(&published->publication);
    denials_done(&published->denials);
    ending_done(&published->ending);
}
