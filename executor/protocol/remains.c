#include "executor/protocol/remains.h"

#include <sys/param.h>

#include "base/alloc.h"

static json_t *first_of(const struct strings *list, size_t most)
{
    return json_from_strings(&(struct strings){list->items, MIN(list->count, most)});
}

json_t *remains_to_json(const struct remains *remains, size_t most)
{
    json_t *out = json_object();
    json_put(out, "branch", json_bytes(remains->branch));
    json_put(out, "commit", json_bytes(remains->commit));
    json_put(out, "uncommitted", first_of(&remains->uncommitted, most));
    json_put(out, "untracked", first_of(&remains->untracked, most));
    json_put(out, "unpublished", first_of(&remains->unpublished, most));
    json_put(out, "problem", json_bytes(remains->problem));
    return out;
}

int remains_from_json(const json_t *value, struct remains *out, struct error *err)
{
    if (json_get_text(value, "branch", OPTIONAL, &out->branch, err) < 0 ||
        json_get_text(value, "commit", OPTIONAL, &out->commit, err) < 0 ||
        json_get_strings(value, "uncommitted", REQUIRED, &out->uncommitted, err) < 0 ||
        json_get_strings(value, "untracked", REQUIRED, &out->untracked, err) < 0 ||
        json_get_strings(value, "unpublished", REQUIRED, &out->unpublished, err) < 0)
        return -1;
    return json_get_text(value, "problem", OPTIONAL, &out->problem, err);
}

void remains_done(struct remains *remains)
{
    string_free(&remains->branch);
    string_free(&remains->commit);
    strings_done(&remains->uncommitted);
    strings_done(&remains->untracked);
    strings_done(&remains->unpublished);
    string_free(&remains->problem);
}
