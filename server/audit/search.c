#include "server/audit/search.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/glob.h"

/* Other lookups wait behind a search, so one looks at only so much. */
#define STRETCH_MAX_RECORDS 2000
#define STRETCH_MAX_BYTES ((size_t)2 << 20)

struct stretch {
    struct audit_search *search;
    size_t count;
    size_t bytes;
    bool is_full;
};

static bool equals(const char *text, const char *wanted)
{
    return text && strcmp(text, wanted) == 0;
}

static bool has_id(const char *lineage, const char *id)
{
    return lineage && span_has_word(span_of(lineage), id);
}

/* The executor judges files, hosts and commits itself, and tells of them when the run ends. */
static bool reports_refusal(const char *text)
{
    struct error ignored;
    CLEANUP(json_free) json_t *detail = NULL;
    /* Most runs are ruled out without parsing. */
    if ((strstr(text, "\"denials\":[]") && !strstr(text, "\"refused\"")) ||
        json_parse(span_of(text), &detail, &ignored) < 0)
        return false;
    const json_t *report = json_object_get(detail, "report");
    const json_t *denials = json_object_get(report, "denials");
    return json_array_size(denials) > 0 || json_is_string(denials) ||
           equals(json_peek_text(report, "outcome"), "refused") ||
           equals(json_peek_text(json_object_get(report, "publish"), "status"), "refused");
}

static bool is_refusal(const struct audit_row *row)
{
    return text_ends_with(row->event, ".refused") || equals(row->event, "approval.deny") ||
           equals(row->event, "audit.flood") ||
           (equals(row->event, "run.finish") && reports_refusal(row->detail));
}

static bool has_kind(const struct strings *kinds, const struct audit_row *row)
{
    struct span group = {row->event, strcspn(row->event, ".")};
    for (size_t i = 0; i < kinds->count; i++)
        if (span_equals(group, kinds->items[i]) || equals(row->event, kinds->items[i]))
            return true;
    return kinds->count == 0 || (strings_contain(kinds, AUDIT_KIND_REFUSED) && is_refusal(row));
}

static bool is_actor(const char *actor, const char *pattern)
{
    return actor && glob_text_matches(span_of(pattern), span_of(actor));
}

static bool has_text(const struct audit_row *row, const struct search_text *search_text)
{
    const char *parts[] = {row->actor, row->token, row->event, row->subject};
    for (size_t i = 0; i < COUNT(parts); i++)
        if (parts[i] && search_text_in_text(search_text, parts[i]))
            return true;
    return search_text_in_json(search_text, row->detail);
}

static bool matches(const struct audit_filter *filter, const struct audit_row *row)
{
    return row->at_s >= filter->since_s && (!filter->until_s || row->at_s <= filter->until_s) &&
           (!filter->actor || is_actor(row->actor, filter->actor) ||
            is_actor(row->concerned_actor, filter->actor)) &&
           (!filter->subtree || has_id(row->own_lineage, filter->subtree) ||
            has_id(row->concerned_lineage, filter->subtree)) &&
           has_kind(&filter->kinds, row) && (!filter->text || has_text(row, filter->text));
}

static bool look_at(void *context, const struct audit_row *row)
{
    struct stretch *stretch = context;
    struct audit_search *search = stretch->search;
    stretch->is_full = stretch->count == search->limit || stretch->bytes > STRETCH_MAX_BYTES;
    if (stretch->is_full)
        return false;
    if (matches(search->filter, row)) {
        search->found(search->context, row);
        stretch->count++;
    }
    stretch->bytes += strlen(row->detail);
    search->position = row->sequence;
    return true;
}

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

/* Whoever edited the database may have chosen a number that would overflow. */
static int64_t tame(int64_t sequence)
{
    return clamp(sequence, INT64_MIN / 2, INT64_MAX / 2);
}

int audit_search(struct store *store, struct audit_search *search, struct error *err)
{
    struct ledger_mark head;
    if (store_first_audit(store, &search->first, err) < 0 ||
        store_last_audit(store, &head, err) < 0)
        return -1;
    search->first = tame(search->first);
    search->last = tame(head.sequence);

    int64_t from = clamp(search->position, search->first - 1, search->last + 1);
    int64_t end = search->newest_first ? search->first : search->last;
    int64_t to = clamp(end, from - STRETCH_MAX_RECORDS, from + STRETCH_MAX_RECORDS);
    struct audit_range range = {search->newest_first ? to : from + 1,
                                search->newest_first ? from - 1 : to, search->newest_first,
                                search->filter->actor || search->filter->subtree};
    struct stretch stretch = {.search = search};
    if (store_list_audit(store, range, look_at, &stretch, err) < 0)
        return -1;
    if (!stretch.is_full)
        search->position = to;
    search->more = search->position != end;
    return 0;
}

void audit_filter_done(struct audit_filter *filter)
{
    string_free(&filter->actor);
    string_free(&filter->subtree);
    search_text_free(&filter->text);
    strings_done(&filter->kinds);
}
