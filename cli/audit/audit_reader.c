#include "cli/audit/audit_reader.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "cli/kit/output.h"

int audit_reader_next(struct audit_reader *reader, bool newest_first, int64_t most, json_t **out,
                      struct error *err)
{
    CLEANUP(string_free)
    char *path =
        xasprintf("/v1/audit?limit=%" PRId64 "&order=%s&after=%" PRId64 "%s", most,
                  newest_first ? "newest" : "oldest", reader->after, buf_text(&reader->query));
    CLEANUP(json_free) json_t *page = NULL;
    json_t *records = NULL;
    if (session_get(reader->session, path, &page, err) < 0 ||
        json_get_member(page, "records", REQUIRED, JSON_ARRAY, &records, err) < 0)
        return -1;
    reader->more = json_is_integer(json_object_get(page, "next"));
    reader->after = output_number(page, reader->more ? "next" : "last");
    reader->first = output_number(page, "first");
    reader->found_any = reader->found_any || json_array_size(records) > 0;
    *out = json_incref(records);
    return 0;
}

void audit_reader_done(struct audit_reader *reader)
{
    buf_done(&reader->query);
}
