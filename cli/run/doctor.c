#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/home.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/hook/install/health.h"
#include "cli/kit/local_git.h"
#include "cli/kit/output.h"
#include "cli/kit/table.h"
#include "cli/kit/verb.h"
#include "client/client.h"
#include "executor/egress/trial.h"
#include "executor/lease/possession.h"
#include "executor/paths/toolchain_scan.h"

#define GIT_OLDEST "2.38"
#define PROBE_TIMEOUT_MS 5000
#define MAX_NAMED 8

/* A check with a remedy has failed. */
static void add_check(json_t *checks, const char *name, bool required, const char *detail,
                      const char *remedy)
{
    json_t *check = json_pack("{s:s, s:b, s:b, s:o, s:s*}", "name", name, "ok", !remedy, "required",
                              required, "detail", json_bytes(detail), "remedy", remedy);
    json_array_append_new(checks, check);
}

/* On the backend that a run would get. Not required, since commands also run without it. */
static void check_network(json_t *checks)
{
    struct error err;
    const struct backend *backend = NULL;
    bool redirects = false;
    if (backend_find(NULL, &backend, &err) == 0 && egress_try(backend, &redirects, &err) == 0) {
        add_check(checks, "network", false,
                  redirects ? "a trial connection was redirected by nftables, since no seccomp "
                              "listener can be had"
                            : "a trial call was held, and a connection was taken over",
                  NULL);
        return;
    }
    const char *remedy = strchrnul(err.message, '\n');
    CLEANUP(string_free) char *cause = xstrndup(err.message, (size_t)(remedy - err.message));
    add_check(checks, "network", false, cause,
              *remedy ? remedy + strspn(remedy, "\n ") : "mend the native backend");
}

/* Not required, since commands also run in a plain directory. */
static void check_git(json_t *checks)
{
    static const char remedy[] = "to work in repositories, install git " GIT_OLDEST " or later";
    struct error err;
    CLEANUP(buf_done) struct buf output = {0};
    if (local_git_run(".", GIT_ARGS("version"), &output, &err) < 0) {
        add_check(checks, "git", false, err.message, remedy);
        return;
    }
    CLEANUP(string_free) char *line = span_dup(span_trim(buf_span(&output)));
    const char *version = line + strcspn(line, "0123456789");
    add_check(checks, "git", false, version, strverscmp(version, GIT_OLDEST) < 0 ? remedy : NULL);
}

/* Could the directory be used, or be created? Changes nothing. */
static bool is_usable(const char *path)
{
    if (access(path, F_OK) == 0 || strcmp(path, "/") == 0) {
        CLEANUP(string_free) char *inside = path_join(path, ".");
        return access(inside, W_OK | X_OK) == 0;
    }
    CLEANUP(string_free) char *parent = path_parent(path);
    return is_usable(parent);
}

static void check_home(json_t *checks)
{
    static const char remedy[] = "set WRIT_HOME to a directory that you can write";
    struct error err;
    CLEANUP(string_free) char *home = NULL;
    if (home_of_writ(&home, &err) < 0)
        add_check(checks, "$WRIT_HOME", true, err.message, remedy);
    else
        add_check(checks, "$WRIT_HOME", true, home, is_usable(home) ? NULL : remedy);
}

static void check_server(json_t *checks)
{
    struct error err;
    struct client_request probe = {"GET", "/healthz", .timeout_ms = PROBE_TIMEOUT_MS};
    CLEANUP(client_free) struct client *client = NULL;
    if (client_open(possession_prove, &client, &err) < 0) {
        add_check(checks, "server", true, err.message, "mend that setting");
        return;
    }
    bool answers = client_call(client, &probe, NULL, &err) == 0;
    CLEANUP(string_free)
    char *detail = answers ? xasprintf("running at %s", client_server(client)->url)
                           : xasprintf("none answers at %s", client_url(client));
    bool is_local =
        client_server(client)->transport == TRANSPORT_UNIX && !client_destination(client)->pinned;
    const char *remedy =
        is_local ? "minting a token starts the local one, as does `writ server info`" : err.message;
    add_check(checks, "server", !is_local, detail, answers ? NULL : remedy);
}

static void check_toolchains(json_t *checks)
{
    struct error err;
    CLEANUP(toolchain_scan_done) struct toolchain_scan scan = {0};
    if (toolchain_scan_take(&scan, &err) < 0) {
        add_check(checks, "toolchains", false, err.message, "mend that setting");
        return;
    }
    CLEANUP(buf_done) struct buf found = {0};
    buf_add_text(&found,
                 scan.found.paths.count ? "from PATH, runs see " : "PATH has only the system's");
    strings_summarize(&scan.found.paths, MAX_NAMED, &found);
    add_check(checks, "toolchains", false, buf_text(&found), NULL);
    for (size_t i = 0; i < scan.hidden.count; i++) {
        CLEANUP(string_free) char *what = hidden_group_describe(&scan.hidden.groups[i]);
        CLEANUP(string_free) char *remedy = hidden_group_remedy(&scan.hidden.groups[i]);
        add_check(checks, "hidden program", false, what, remedy);
    }
}

/* Not required, since commands run without a hook too. */
static void check_hook(json_t *checks, const struct agent *agent)
{
    CLEANUP(health_done) struct health health = {0};
    health_examine(agent, &health);
    if (!health.is_installed)
        return;
    CLEANUP(string_free) char *name = xconcat("hook ", agent->name);
    if (health.problems.count == 0)
        add_check(checks, name, false, "active in this directory", NULL);
    for (size_t i = 0; i < health.problems.count; i++) {
        const char *problem = health.problems.items[i];
        const char *remedy = strchrnul(problem, '\n');
        CLEANUP(string_free)
        char *detail = xasprintf("does NOT work here: %.*s", (int)(remedy - problem), problem);
        add_check(checks, name, false, detail, remedy + strspn(remedy, "\n "));
    }
    if (health.cautions.count)
        json_put(json_array_get(checks, json_array_size(checks) - 1), "cautions",
                 json_from_strings(&health.cautions));
}

static bool blocks_commands(const json_t *check)
{
    return !json_is_true(json_object_get(check, "ok")) &&
           json_is_true(json_object_get(check, "required"));
}

static void add_lines(struct table *table, const char *text)
{
    struct span rest = span_of(text);
    for (struct span line; span_next(&rest, '\n', &line);) {
        table_add(table, " ");
        table_add(table, " ");
        table_printf(table, "  %.*s", (int)line.len, line.data);
    }
}

static void add_rows(struct table *table, const json_t *check)
{
    bool ok = json_is_true(json_object_get(check, "ok"));
    table_add(table, ok ? "ok" : blocks_commands(check) ? "FAIL" : "note");
    table_add_member(table, check, "name");
    table_add_member(table, check, "detail");

    add_lines(table, json_peek_text(check, "remedy"));
    const json_t *cautions = json_object_get(check, "cautions");
    for (size_t i = 0; i < json_array_size(cautions); i++)
        add_lines(table, json_string_value(json_array_get(cautions, i)));
}

static int run(const struct arguments *arguments, struct error *err)
{
    (void)err;
    CLEANUP(json_free) json_t *checks = backend_diagnose();
    check_network(checks);
    check_git(checks);
    check_home(checks);
    check_server(checks);
    check_toolchains(checks);
    for (const struct agent *const *agent = agents; *agent; agent++)
        if (agent_has_hook(*agent))
            check_hook(checks, *agent);

    bool ok = true;
    CLEANUP(table_done) struct table table = {.columns = 3};
    for (size_t i = 0; i < json_array_size(checks); i++) {
        ok &= !blocks_commands(json_array_get(checks, i));
        add_rows(&table, json_array_get(checks, i));
    }
    CLEANUP(json_free) json_t *document = json_pack("{s:b, s:O}", "ok", ok, "checks", checks);
    if (!output_json(arguments, document)) {
        table_print(&table);
        puts(ok ? "\nCommands can run here." : "\nCommands cannot run here until that is mended.");
    }
    return ok ? STATUS_DONE : STATUS_REFUSED;
}

const struct verb verb_doctor = {
    .name = "doctor",
    .summary = "Try what this host can enforce, and give the remedy where it cannot",
    .details = "It exits 1 if commands cannot run. It needs no token and starts no server.\n",
    .examples = "writ doctor\n",
    .host_only = true,
    .run = run,
};
