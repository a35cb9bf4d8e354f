#include "cli/swarm/verdict.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "cli/kit/output.h"
#include "executor/protocol/leftover_work.h"
#include "executor/protocol/outcome.h"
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

static enum worker_verdict judge_leftover_work(const json_t *report, const struct strings *litter,
                                               char **why)
{
    struct error err;
    CLEANUP(leftover_work_done) struct leftover_work leftover_work = {0};
    if (leftover_work_from_json(json_object_get(report, "standing"), &leftover_work, &err) < 0 ||
        leftover_work.problem) {
        *why = xconcat("what it left is not known: ",
                       leftover_work.problem ? leftover_work.problem : err.message);
        return VERDICT_UNPUBLISHED;
    }
    if (leftover_work.unpublished.count > 0) {
        *why = name_some("it left commits unpublished, on ", &leftover_work.unpublished);
        return VERDICT_UNPUBLISHED;
    }
    CLEANUP(strings_done) struct strings work = {0};
    for (size_t i = 0; i < leftover_work.uncommitted.count; i++)
        if (!strings_sorted_contain(litter, leftover_work.uncommitted.items[i]))
            strings_add(&work, leftover_work.uncommitted.items[i]);
    if (work.count == 0)
        return VERDICT_SUCCEEDED;
    *why = name_some("it left changes uncommitted: ", &work);
    return VERDICT_UNCOMMITTED;
}

enum worker_verdict verdict_of_work(const json_t *report, const struct strings *litter, char **why)
{
    string_free(why);
    if (has_passed(report))
        return judge_leftover_work(report, litter, why);
    *why = message_of(report);
    return VERDICT_RUN_FAILED;
}

enum worker_verdict verdict_of_check(const json_t *report, struct strings *litter, char **why)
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
