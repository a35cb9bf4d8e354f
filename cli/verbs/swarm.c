#include "cli/swarm/swarm.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"
#include "cli/output.h"
#include "cli/swarm/problems.h"
#include "cli/verb.h"

static const struct flag flags[] = {
    {"--jobs", FLAG_NUMBER, "N", "workers at a time; default: the plan's, else all"},
    {"--logs", FLAG_TEXT, "DIR", "for logs and reports; default: a new one in $WRIT_HOME/swarms"},
    {0},
};

static int make_log_directory(const char *chosen, char **out, struct error *err)
{
    if (chosen)
        return directory_make(chosen, err) < 0 ? -1 : file_real_path(chosen, out, err);

    CLEANUP(string_free) char *home = NULL;
    if (home_of_writ(&home, err) < 0)
        return -1;
    /* A sandbox has no $WRIT_HOME, but a /tmp of its own. */
    bool has_home = access(home, W_OK) == 0;
    CLEANUP(string_free) char *parent = has_home ? path_join(home, "swarms") : xstrdup("/tmp");
    if (directory_make(parent, err) < 0)
        return -1;

    char stamp[32];
    struct tm now;
    strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&(time_t){time(NULL)}, &now));
    CLEANUP(string_free)
    char *path = xasprintf("%s/%s%s-XXXXXX", parent, has_home ? "" : "writ-swarm-", stamp);
    if (!mkdtemp(path))
        return error_errno(err, "cannot create a directory for logs in %s", parent);
    *out = TAKE(path);
    return 0;
}

static int conclude(const struct arguments *arguments, const struct swarm *swarm, const char *logs)
{
    CLEANUP(json_free) json_t *summary = progress_to_json(&swarm->progress, logs);
    if (!output_json(arguments, summary))
        progress_print_summary(&swarm->progress, logs, swarm->interruption != 0);
    if (swarm->interruption)
        return 128 + swarm->interruption;
    for (size_t i = 0; i < swarm->count; i++)
        if (!worker_succeeded(&swarm->workers[i]))
            return STATUS_REFUSED;
    return STATUS_DONE;
}

static int run_plan(const struct arguments *arguments, const struct swarm_plan *plan,
                    json_t *problems, struct error *err)
{
    /* A dead credential is one problem, not one for each worker. */
    CLEANUP(session_done) struct session session = {0};
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        session_get(&session, "/v1/whoami", NULL, err) < 0)
        return -1;

    FILE *stream = arguments_have(arguments, "--json") ? stderr : stdout;
    CLEANUP(swarm_done) struct swarm swarm = swarm_open(&session, plan, stream);
    swarm_prepare(&swarm, problems);
    if (json_array_size(problems) > 0)
        return problems_print(problems, arguments);

    CLEANUP(string_free) char *logs = NULL;
    if (make_log_directory(arguments_text(arguments, "--logs"), &logs, err) < 0)
        return -1;
    swarm_run(&swarm, logs);
    return conclude(arguments, &swarm, logs);
}

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(swarm_plan_done) struct swarm_plan plan = {0};
    CLEANUP(json_free) json_t *problems = json_array();
    if (swarm_plan_read(arguments->operands.items[0], &plan, problems, err) < 0)
        return -1;
    if (json_array_size(problems) > 0)
        return problems_print(problems, arguments);
    plan.jobs = arguments_number(arguments, "--jobs", plan.jobs);
    if (plan.jobs == 0)
        return error_set(err, ERR_USAGE, "--jobs must be 1 or more");
    return run_plan(arguments, &plan, problems, err);
}

const struct verb verb_swarm = {
    .name = "swarm",
    .summary = "Run a plan's workers, each with its own token and worktree",
    .details = "All rights and ownership are checked before anything starts. Ctrl-C revokes every\n"
               "worker and keeps its work. A worker takes the mint flags as fields:\n\n"
               "  {\"defaults\": {\"timeout\": \"30m\"},\n"
               "   \"workers\": [{\"actor\": \"api\", \"own\": \"src/api/**\", \"command\": "
               "\"./fix api\"},\n"
               "               {\"actor\": \"web\", \"own\": \"src/web/**\", \"command\": "
               "[\"npm\", \"test\"]}]}\n",
    .examples = "writ swarm plan.json --jobs 4\n",
    .syntax = {"PLAN.json", 1, 1, .flags = {flags}},
    .run = run,
};
