#include "cli/swarm/verdict.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "cli/kit/output.h"
#include "executor/protocol/outcome.h"
#include "executor/protocol/remains.h"
#include "git/manage/status.h"

static bool has_passed(const json_t *report)
{
    const json_t *status = json_object_get(report, "exit");
    return json_is_integer(status) && json_integer_value(status) == 0;
}

static char *message_of(const json_t *report)
{
    char *message = json_to_bytes(json_object_get(report, "message"));
    return message ? message
                   : json_to_bytes(json_object_get(json_object_get(report, "publish"), "message"));
}

static char *name_some(const char *lead, const struct strings *names)
{
    struct buf text = {0};
    buf_add_text(&text, lead);
    status_name_some(names, &text);
    return buf_take(&text);
}

static enum verdict judge_remains(const json_t *report, const struct strings *litter, char **why)
{
    struct error err;
    CLEANUP(remains_done) struct remains remains = {0};
    if (remains_from_json(json_object_get(report, "standing"), &remains, &err) < 0 ||
        remains.problem) {
        *why =
            xconcat("what it left is not known: ", remains.problem ? remains.problem : err.message);
        return VERDICT_UNPUBLISHED;
    }
    if (remains.unpublished.count > 0) {
        *why = name_some("it left commits unpublished, on ", &remains.unpublished);
        return VERDICT_UNPUBLISHED;
    }
    CLEANUP(strings_done) struct strings work = {0};
    for (size_t i = 0; i < remains.uncommitted.count; i++)
        if (!strings_sorted_contain(litter, remains.uncommitted.items[i]))
            strings_add(&work, remains.uncommitted.items[i]);
    if (work.count == 0)
        return VERDICT_SUCCEEDED;
    *why = name_some("it left changes uncommitted: ", &work);
    return VERDICT_UNCOMMITTED;
}

enum verdict verdict_of_work(const json_t *report, const struct strings *litter, char **why)
{
    string_free(why);
    if (has_passed(report))
        return judge_remains(report, litter, why);
    *why = message_of(report);
    return VERDICT_RUN_FAILED;
}

enum verdict verdict_of_check(const json_t *report, struct strings *litter, char **why)
{
    struct error none;
    if (json_get_strings(json_object_get(report, "standing"), "untracked", OPTIONAL, litter,
                         &none) == 0)
        strings_sort_unique(litter);
    CLEANUP(string_free) char *cause = NULL;
    string_free(why);
    if (verdict_of_work(report, litter, &cause) == VERDICT_SUCCEEDED)
        return VERDICT_SUCCEEDED;
    *why = cause ? xconcat("its check: ", cause)
                 : xasprintf("its check exited with %" PRId64, output_number(report, "exit"));
    return verdict_may_retry(report) ? VERDICT_CHECK_FAILED : VERDICT_UNCHECKED;
}

bool verdict_may_retry(const json_t *report)
{
    static const enum outcome outcomes[] = {OUTCOME_EXITED, OUTCOME_SIGNALED, OUTCOME_TIMED_OUT};
    for (size_t i = 0; i < COUNT(outcomes); i++)
        if (strcmp(json_peek_text(report, "outcome"), outcome_name(outcomes[i])) == 0)
            return true;
    return false;
}
