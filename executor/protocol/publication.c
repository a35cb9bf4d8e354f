#include "executor/protocol/publication.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"

static const char *const status_names[] = {
    [PUBLICATION_UNTRIED] = "nothing", [PUBLICATION_NOTHING] = "nothing",
    [PUBLICATION_PRIVATE] = "private", [PUBLICATION_DONE] = "published",
    [PUBLICATION_REFUSED] = "refused", [PUBLICATION_KEPT] = "kept",
    [PUBLICATION_FAILED] = "failed",
};

bool publication_leaves_work(const struct publication *publication)
{
    return publication->status == PUBLICATION_REFUSED || publication->status == PUBLICATION_KEPT ||
           publication->status == PUBLICATION_FAILED;
}

static json_t *first_of(const struct strings *list, size_t most)
{
    return json_from_strings(&(struct strings){list->items, MIN(list->count, most)});
}

static json_t *describe(const struct publication *publication, size_t most)
{
    const char *status = status_names[publication->status];
    switch (publication->status) {
    case PUBLICATION_UNTRIED:
        return json_pack("{s:s}", "status", status);
    case PUBLICATION_KEPT:
        return json_pack("{s:s, s:o, s:o}", "status", status, "new",
                         json_bytes(publication->new_commit), "message",
                         json_bytes(publication->message));
    case PUBLICATION_FAILED:
        return json_pack("{s:s, s:s, s:o}", "status", status, "code",
                         error_code_name(publication->code), "message",
                         json_bytes(publication->message));
    default:
        return json_pack(
            "{s:o, s:o, s:o, s:o, s:s, s:o, s:o}", "branch", json_bytes(publication->branch), "old",
            json_bytes(publication->old_commit), "new", json_bytes(publication->new_commit),
            "commits", first_of(&publication->commits, most), "status", status, "paths",
            first_of(&publication->paths, most), "message", json_bytes(publication->message));
    }
}

json_t *publication_to_json(const struct publication *publication, size_t most)
{
    json_t *object = describe(publication, most);
    if (publication->other_count == 0)
        return object;
    json_t *others = json_array();
    for (size_t i = 0; i < publication->other_count && i < most; i++) {
        json_t *other = describe(&publication->others[i], most);
        json_put(other, "branch", json_bytes(publication->others[i].branch));
        json_array_append_new(others, other);
    }
    json_put(object, "others", others);
    return object;
}

int publication_from_json(const json_t *value, struct publication *out, struct error *err)
{
    for (size_t i = PUBLICATION_NOTHING; i < COUNT(status_names); i++)
        if (strcmp(json_peek_text(value, "status"), status_names[i]) == 0)
            out->status = (enum publication_status)i;
    out->code = error_code_named(json_peek_text(value, "code"));
    if (json_get_text(value, "branch", OPTIONAL, &out->branch, err) < 0 ||
        json_get_text(value, "old", OPTIONAL, &out->old_commit, err) < 0 ||
        json_get_text(value, "new", OPTIONAL, &out->new_commit, err) < 0 ||
        json_get_strings(value, "commits", OPTIONAL, &out->commits, err) < 0 ||
        json_get_strings(value, "paths", OPTIONAL, &out->paths, err) < 0)
        return -1;
    return json_get_text(value, "message", OPTIONAL, &out->message, err);
}

void publication_done(struct publication *publication)
{
    string_free(&publication->branch);
    string_free(&publication->old_commit);
    string_free(&publication->new_commit);
    strings_done(&publication->commits);
    strings_done(&publication->paths);
    string_free(&publication->message);
    while (publication->other_count > 0)
        publication_done(&publication->others[--publication->other_count]);
    free(TAKE(publication->others));
}
