#include "executor/session/needs.h"

#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "executor/egress/host_files.h"
#include "executor/guard/unwatched.h"
#include "executor/manifest/environment.h"
#include "executor/session/mounts.h"
#include "policy/pattern/secret_route.h"

static json_t *describe_terms(const struct session_subject *subject)
{
    const struct order *order = subject->order;
    const struct path_bounds *bounds = subject->setting->bounds;
    json_t *terms = json_object();
    json_put(terms, "repository", json_bytes(bounds->repo));
    json_put(terms, "home", json_bytes(bounds->home));
    json_put(terms, "--worktree", json_bytes(subject->worktree));
    json_put(terms, "--backend", json_bytes(subject->backend->name));
    json_put(terms, "--team", json_bytes(order->team));
    json_put(terms, "--join", json_bytes(order->join));
    json_put(terms, "--home-seed", json_from_strings(&order->home_seeds));
    json_put(terms, "--force", json_boolean(order->force));
    json_put(terms, "--trace", json_boolean(order->trace));
    json_put(terms, "--no-ask", json_boolean(order->ask.never_wait));
    json_put(terms, "--ask-timeout", json_integer(order->ask.timeout_ms));
    return terms;
}

static void stamp_project(const struct session_subject *subject, struct stamp *stamp)
{
    const struct project *project = subject->project;
    const struct strings *lists[] = {&project->share, &project->env, &project->allow, &project->ask,
                                     &project->deny};
    for (size_t i = 0; i < COUNT(lists); i++) {
        stamp_add_list(stamp, lists[i]);
        stamp_add_text(stamp, NULL);
    }
}

/* These become sockets, mounts and variables at the launch. */
static void stamp_fixed_rights(const struct session_subject *subject, struct stamp *stamp)
{
    const struct layer *bearer = &subject->plan->judge->grant->layers[0];
    CLEANUP(strings_done) struct strings rights = {0};
    for (const struct rule *rule = bearer->rules; rule < bearer->rules + bearer->rule_count;
         rule++) {
        bool is_secret = rule->action == ACTION_SECRET;
        struct span name = is_secret ? secret_route_name(rule->pattern) : span_of(rule->pattern);
        if (rule->effect != EFFECT_DENY &&
            (is_secret || rule->action == ACTION_TEAM || rule->action == ACTION_DELEGATE))
            strings_adopt(&rights, xasprintf("%s:%.*s", action_name(rule->action, NULL),
                                             (int)name.len, name.data));
    }
    strings_sort_unique(&rights);
    stamp_add_list(stamp, &rights);
}

static void stamp_git_places(const struct session_subject *subject, struct stamp *stamp)
{
    const struct path_bounds *bounds = subject->setting->bounds;
    CLEANUP(strings_done) struct strings paths = {0};
    strings_add_all(&paths, bounds->hooks);
    /* The directory in which Writ makes worktrees is hidden as a whole. */
    for (size_t i = 0; i < bounds->foreign->count; i++)
        if (!path_below(bounds->siblings, bounds->foreign->items[i]))
            strings_add(&paths, bounds->foreign->items[i]);
    strings_sort_unique(&paths);
    stamp_add_list(stamp, &paths);
}

/* With no guard, a cover goes with the file that it lies on. */
static void stamp_covers(const struct session_subject *subject, struct stamp *stamp)
{
    CLEANUP(strings_done) struct strings paths = {0};
    strings_add_all(&paths, &subject->plan->covered);
    if (subject->setting->isolated && !subject->setting->guarded)
        unwatched_list_directories(subject->setting->bounds->root, &paths);
    strings_sort_unique(&paths);
    for (size_t i = 0; i < paths.count; i++) {
        stamp_add_text(stamp, paths.items[i]);
        session_stamp_file(stamp, paths.items[i], true);
    }
}

/* A backend that cannot mount rewrites it, and only at the launch. */
static void stamp_search_path(const struct session_subject *subject, struct stamp *stamp)
{
    if (subject->backend->in_place)
        stamp_add_text(stamp, environment_get(&subject->order->environment, "PATH"));
}

static bool shapes_sandbox(const char *name)
{
    const char *ending = strrchr(name, '_');
    return (ending && strcasecmp(ending, "_proxy") == 0) || host_files_names_authority(name) ||
           text_starts_with(name, "WRIT_CONTAINER_") || strcmp(name, "WRIT_UNDO_LIMIT") == 0;
}

/* Writ reads these from its own process, which for the sandbox is the session's. */
static void stamp_own_variables(const struct session_subject *subject, struct stamp *stamp)
{
    (void)subject;
    CLEANUP(strings_done) struct strings entries = {0};
    for (char **entry = environ; *entry; entry++) {
        CLEANUP(string_free) char *name = xstrndup(*entry, strcspn(*entry, "="));
        if (shapes_sandbox(name))
            strings_add(&entries, *entry);
    }
    strings_sort_unique(&entries);
    stamp_add_list(stamp, &entries);
}

static void stamp_umask(const struct session_subject *subject, struct stamp *stamp)
{
    (void)subject;
    mode_t mask = umask(0);
    umask(mask);
    stamp_add(stamp, (struct span){(const char *)&mask, sizeof(mask)});
}

static const struct {
    const char *change;
    void (*stamp)(const struct session_subject *subject, struct stamp *stamp);
} foundations[] = {
    {PROJECT_FILE " has changed", stamp_project},
    {"the token has a new secret, team or right to delegate", stamp_fixed_rights},
    {"the repository's worktrees or hooks have moved", stamp_git_places},
    {"the files that must be covered have changed", stamp_covers},
    {"PATH has changed", stamp_search_path},
    {"a variable for proxies, certificates, the container or undo has changed",
     stamp_own_variables},
    {"the umask has changed", stamp_umask},
};

json_t *session_needs(const struct session_subject *subject)
{
    json_t *stamps = json_array();
    for (size_t i = 0; i < COUNT(foundations); i++) {
        struct stamp stamp;
        stamp_start(&stamp);
        foundations[i].stamp(subject, &stamp);
        CLEANUP(string_free) char *text = stamp_finish(&stamp);
        json_array_append_new(stamps, json_string(text));
    }
    return json_pack("{s:o, s:o, s:o, s:o}", "terms", describe_terms(subject), "stamps", stamps,
                     "mounts", session_list_mounts(subject), "dependencies",
                     json_from_strings(subject->dependencies));
}

int session_require_terms(const json_t *session, const json_t *command, const char *name,
                          struct error *err)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(session, "terms"), key, value) {
        if (json_equal(value, json_object_get(json_object_get(command, "terms"), key)))
            continue;
        CLEANUP(string_free) char *text = json_to_bytes(value);
        return error_set(err, ERR_USAGE,
                         "the session %s was started with another %s%s%s, which holds for all its "
                         "commands; give the same, or name another session",
                         name, key, text ? ", " : "", text ? text : "");
    }
    return 0;
}

/* An entry of the command's list of that name that the session's lacks, or NULL. */
static char *find_missing(const json_t *session, const json_t *command, const char *list)
{
    const json_t *given = json_object_get(session, list);
    const json_t *needed = json_object_get(command, list);
    CLEANUP(strings_done) struct strings known = {0};
    for (size_t i = 0; i < json_array_size(given); i++)
        strings_adopt(&known, json_to_bytes(json_array_get(given, i)));
    strings_sort_unique(&known);
    for (size_t i = 0; i < json_array_size(needed); i++) {
        CLEANUP(string_free) char *entry = json_to_bytes(json_array_get(needed, i));
        if (!strings_sorted_contain(&known, entry))
            return TAKE(entry);
    }
    return NULL;
}

char *session_find_lack(const json_t *session, const json_t *command)
{
    for (size_t i = 0; i < COUNT(foundations); i++)
        if (!json_equal(json_array_get(json_object_get(session, "stamps"), i),
                        json_array_get(json_object_get(command, "stamps"), i)))
            return xstrdup(foundations[i].change);

    CLEANUP(string_free)
    char *mount = find_missing(session, command, "mounts");
    return mount ? xconcat(mount + SESSION_STAMP_DIGITS, " is new to it, or has been replaced")
                 : NULL;
}

char *session_find_new_dependency(const json_t *session, const json_t *command)
{
    return find_missing(session, command, "dependencies");
}
