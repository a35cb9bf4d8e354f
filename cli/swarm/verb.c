#include "cli/swarm/swarm.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/swarm/admission.h"
#include "cli/swarm/merging.h"
#include "cli/swarm/problems.h"
#include "cli/swarm/resume.h"

static const struct flag flags[] = {
    {"--jobs", FLAG_NUMBER, "N", "workers at a time; default: the plan's, else all"},
    {"--logs", FLAG_TEXT, "DIR", "for logs and reports; default: a new one in $WRIT_HOME/swarms"},
    {"--resume", FLAG_SWITCH, NULL, "go on with the last swarm that was started in this directory"},
    {"--yes", FLAG_SWITCH, NULL, "on an agent's first use, store the key that is found"},
    {0},
};

/* NULL for a pipe or standard input, which cannot be read again. The caller owns it. */
static char *lasting_path(const struct arguments *arguments)
{
    struct error none;
    char *real = NULL;
    const char *path = arguments->operands.count > 0 ? arguments->operands.items[0] : "-";
    if (strcmp(path, "-") == 0 || text_starts_with(path, "/dev/") ||
        file_real_path(path, &real, &none) < 0)
        return NULL;
    return real;
}

/* With --resume, this finds the saved state too. */
static int find_plan(const struct arguments *arguments, struct saved_state *saved, char **out,
                     struct error *err)
{
    CLEANUP(string_free) char *lasting = lasting_path(arguments);
    bool resumes = arguments_have(arguments, "--resume");
    if (resumes && saved_state_find(lasting, saved, err) < 0)
        return -1;
    *out = arguments->operands.count > 0 ? xstrdup(arguments->operands.items[0])
                                         : json_to_bytes(json_object_get(saved->root, "plan"));
    if (*out && resumes)
        output_line(stderr, "writ: going on with %s", document_name(*out));
    if (*out)
        return 0;
    return error_set(err, ERR_USAGE, "%s",
                     resumes ? "its plan was not in a file; give it again: writ swarm --resume -"
                             : "expected PLAN.json, or --resume\n  see: writ swarm --help");
}

/* Names each worker's files, and gives the directory of the logs. */
static int place(const struct arguments *arguments, struct swarm *swarm, char **logs,
                 struct error *err)
{
    struct saved_state *saved = swarm->saved;
    CLEANUP(string_free) char *plan = lasting_path(arguments);
    if (!saved->root && saved_state_create(plan, saved, err) < 0)
        return -1;
    CLEANUP(string_free) char *earlier = json_to_bytes(json_object_get(saved->root, "logs"));
    const char *chosen = arguments_text(arguments, "--logs");
    chosen = chosen ? chosen : earlier;
    if (!chosen)
        *logs = xstrdup(saved->directory);
    else if (directory_make(chosen, err) < 0 || file_real_path(chosen, logs, err) < 0)
        return -1;
    json_put(saved->root, "logs", json_bytes(*logs));
    for (size_t i = 0; i < swarm->count; i++)
        worker_place(&swarm->workers[i], saved->directory, *logs);
    return 0;
}

static int conclude(const struct arguments *arguments, const struct swarm *swarm, const char *logs)
{
    CLEANUP(json_free) json_t *summary = progress_to_json(&swarm->progress, logs);
    output_json(arguments, summary);
    if (swarm->interruption)
        return 128 + swarm->interruption;
    for (size_t i = 0; i < swarm->count; i++)
        if (!worker_succeeded(&swarm->workers[i]) ||
            json_object_get(swarm->workers[i].merge, "error"))
            return STATUS_REFUSED;
    return STATUS_DONE;
}

static int run_plan(const struct arguments *arguments, struct swarm_plan *plan,
                    struct saved_state *saved, json_t *problems, struct error *err)
{
    /* A dead credential is one problem, not one for each worker. */
    CLEANUP(repo_context_done) struct repo_context repository = {0};
    if (session_open(arguments, FALLBACK_ADMIN, &repository.session, err) < 0 ||
        session_get(&repository.session, "/v1/whoami", NULL, err) < 0)
        return -1;
    admission_sign_in(arguments, &repository.session, plan, problems);

    bool is_json = arguments_have(arguments, "--json");
    bool resumes = arguments_have(arguments, "--resume");
    CLEANUP(swarm_done)
    struct swarm swarm = swarm_open(&repository, plan, saved, is_json ? stderr : stdout);
    CLEANUP(string_free) char *logs = NULL;
    if (resumes && place(arguments, &swarm, &logs, err) < 0)
        return -1;
    if (resumes)
        resume_recall(&swarm);
    admission_check(&swarm, problems);
    if (json_array_size(problems) > 0)
        return problems_print(problems, arguments);
    if ((!resumes && place(arguments, &swarm, &logs, err) < 0) || resume_begin(&swarm, err) < 0)
        return -1;

    swarm_run(&swarm);
    if (!is_json)
        progress_print_summary(&swarm.progress, logs, swarm.interruption != 0);
    merging_run(&swarm, is_json);
    return conclude(arguments, &swarm, logs);
}

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(saved_state_done) struct saved_state saved = {.lock = -1};
    CLEANUP(string_free) char *path = NULL;
    CLEANUP(swarm_plan_done) struct swarm_plan plan = {0};
    CLEANUP(json_free) json_t *problems = json_array();
    if (find_plan(arguments, &saved, &path, err) < 0 ||
        swarm_plan_read(path, &plan, problems, err) < 0)
        return -1;
    if (json_array_size(problems) > 0)
        return problems_print(problems, arguments);
    plan.jobs = arguments_number(arguments, "--jobs", plan.jobs);
    if (plan.jobs == 0)
        return error_set(err, ERR_USAGE, "--jobs must be 1 or more");
    return run_plan(arguments, &plan, &saved, problems, err);
}

const struct verb verb_swarm = {
    .name = "swarm",
    .summary = "Run a plan's workers, each with its own token and worktree",
    .details =
        "All rights and ownership are checked before anything starts. A worker has succeeded if\n"
        "it exits with 0, leaves nothing uncommitted or unpublished, and passes its check. Ctrl-C\n"
        "revokes every worker and keeps its work. A worker also takes the mint flags as fields:\n\n"
        "  {\"defaults\": {\"timeout\": \"30m\", \"check\": \"npm test\", \"retries\": 1},\n"
        "   \"merge\": true,\n"
        "   \"workers\": [{\"actor\": \"api\", \"own\": \"src/api/**\", \"command\": "
        "\"./fix api\"},\n"
        "               {\"actor\": \"web\", \"needs\": \"api\", \"agent\": \"claude\", "
        "\"prompt\": \"Use it\"}]}\n",
    .examples = "writ swarm plan.json --jobs 4\n"
                "writ swarm --resume\n",
    .syntax = {"[PLAN.json]", 0, 1, .flags = {flags}},
    .run = run,
};
