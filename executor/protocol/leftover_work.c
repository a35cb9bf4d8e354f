#include "executor/protocol/leftover_work.h"

#include <sys/param.h>

#include "base/alloc.h"

static json_t *first_of(const struct strings *list, size_t most)
{
    return json_from_strings(&(struct strings){list->items, MIN(list->count, most)});
}

json_t *leftover_work_to_json(const struct leftover_work *leftover_work, size_t most)
{
    json_t *out = json_object();
    json_put(out, "branch", json_bytes(leftover_work->branch));
    json_put(out, "commit", json_bytes(leftover_work->commit));
    json_put(out, "uncommitted", first_of(&leftover_work->uncommitted, most));
    json_put(out, "untracked", first_of(&leftover_work->untracked, most));
    json_put(out, "unpublished", first_of(&leftover_work->unpublished, most));
    json_put(out, "problem", json_bytes(leftover_work->problem));
    return out;
}

int leftover_work_from_json(const json_t *value, struct leftover_work *out, struct error *err)
{
    if (json_get_text(value, "branch", OPTIONAL, &out->branch, err) < 0 ||
        json_get_text(value, "commit", OPTIONAL, &out->commit, err) < 0 ||
        json_get_strings(value, "uncommitted", REQUIRED, &out->uncommitted, err) < 0 ||
        json_get_strings(value, "untracked", REQUIRED, &out->untracked, err) < 0 ||
        json_get_strings(value, "unpublished", REQUIRED, &out->unpublished, err) < 0)
        return -1;
    return json_get_text(value, "problem", OPTIONAL, &out->problem, err);
}

void leftover_work_done(struct leftover_work *leftover_work)
{
    string_free(&leftover_work->branch);
    string_free(&leftover_work->commit);
    strings_done(&leftover_work->uncommitted);
    strings_done(&leftover_work->untracked);
    strings_done(&leftover_work->unpublished);
    string_free(&leftover_work->problem);
}
