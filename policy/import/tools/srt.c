/* sandbox-runtime's settings. */
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/import/resources.h"
#include "policy/import/tools/readers.h"

struct lists {
    struct strings allowed_domains;
    struct strings denied_domains;
    struct strings allow_read;
    struct strings deny_read;
    struct strings allow_write;
    struct strings deny_write;
};

static void lists_done(struct lists *lists)
{
    strings_done(&lists->allowed_domains);
    strings_done(&lists->denied_domains);
    strings_done(&lists->allow_read);
    strings_done(&lists->deny_read);
    strings_done(&lists->allow_write);
    strings_done(&lists->deny_write);
}

static int read_lists(struct source *file, const json_t *sandbox, struct lists *out,
                      struct error *err)
{
    json_t *network = NULL;
    json_t *filesystem = NULL;
    if (source_object(file, sandbox, "network", &network, err) < 0 ||
        source_object(file, sandbox, "filesystem", &filesystem, err) < 0 ||
        source_strings(file, network, "allowedDomains", &out->allowed_domains, err) < 0 ||
        source_strings(file, network, "deniedDomains", &out->denied_domains, err) < 0 ||
        source_strings(file, filesystem, "allowRead", &out->allow_read, err) < 0 ||
        source_strings(file, filesystem, "denyRead", &out->deny_read, err) < 0 ||
        source_strings(file, filesystem, "allowWrite", &out->allow_write, err) < 0)
        return -1;
    return source_strings(file, filesystem, "denyWrite", &out->deny_write, err);
}

static void add_entry(struct draft *draft, const char *key, const char *entry, enum effect effect,
                      enum action action)
{
    CLEANUP(string_free) char *text = xasprintf("%s %s", key, entry);
    struct foreign rule = {.draft = draft, .text = text, .effect = effect};
    bool in_home = entry[0] == '~' && strchr("/", entry[1]);
    if (!entry[0])
        foreign_drop(&rule, "it is empty");
    else if (action == ACTION_ENV)
        foreign_carry(&rule, action, entry);
    else if (action == ACTION_NET)
        foreign_host(&rule, entry);
    else if (action == ACTION_WRITE && effect == EFFECT_ALLOW && strpbrk(entry, "*?["))
        foreign_drop(&rule, "on Linux the sandbox skips a writable path with wildcards");
    else
        foreign_path(&rule, action, in_home ? "~/" : entry[0] == '/' ? "/" : "", entry + in_home);
}

static void add_list(struct draft *draft, const char *key, const struct strings *list,
                     enum effect effect, enum action action)
{
    for (size_t i = 0; i < list->count; i++)
        add_entry(draft, key, list->items[i], effect, action);
}

static void drop_entry(struct draft *draft, const char *key, const char *entry, const char *why)
{
    CLEANUP(string_free) char *text = xasprintf("%s %s", key, entry);
    foreign_drop(&(struct foreign){.draft = draft, .text = text}, why);
}

static void drop_list(struct draft *draft, const char *key, const struct strings *list,
                      const char *why)
{
    for (size_t i = 0; i < list->count; i++)
        drop_entry(draft, key, list->items[i], why);
}

static void add_hosts_and_write_denies(struct draft *draft, const struct lists *lists)
{
    add_list(draft, "allowedDomains", &lists->allowed_domains, EFFECT_ALLOW, ACTION_NET);
    add_list(draft, "deniedDomains", &lists->denied_domains, EFFECT_DENY, ACTION_NET);
    add_list(draft, "denyWrite", &lists->deny_write, EFFECT_DENY, ACTION_WRITE);
}

/* Whether the entry is where projects live, so that as a deny it would hide the worktree. */
static bool holds_projects(const char *entry)
{
    return strchr("/~", entry[0]) && entry[0] && path_may_hold_worktree(entry);
}

static bool lies_in(const char *entry, const struct strings *directories)
{
    CLEANUP(string_free) char *path = path_normalize(entry);
    bool inside_project = !strchr("/~", path[0]) && !text_starts_with(path, "..");
    for (size_t i = 0; i < directories->count; i++) {
        CLEANUP(string_free) char *directory = path_normalize(directories->items[i]);
        if (strcmp(directory, ".") == 0 ? inside_project : path_below(directory, path) != NULL)
            return true;
    }
    return false;
}

/* With `enclosed`, what holds the projects is closed by leaving it without an allow. */
static void add_read_denies(struct draft *draft, const struct lists *lists, bool enclosed)
{
    for (size_t i = 0; i < lists->deny_read.count; i++) {
        const char *entry = lists->deny_read.items[i];
        if (enclosed && holds_projects(entry))
            drop_entry(draft, "denyRead", entry,
                       "no allow can lift a deny, so instead only what a rule allows can be read");
        else
            add_entry(draft, "denyRead", entry, EFFECT_DENY, ACTION_READ);
    }
}

/* A list of {FIELD, "mode"}. Whatever the mode, a command never gets the real value. */
static int add_credential_list(struct draft *draft, struct source *file, const json_t *credentials,
                               enum action action, struct error *err)
{
    const char *key = action == ACTION_ENV ? "envVars" : "files";
    const char *field = action == ACTION_ENV ? "name" : "path";
    json_t *list = NULL;
    if (source_list(file, credentials, key, &list, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        CLEANUP(string_free) char *name = json_to_bytes(item);
        if (!name && source_text(file, item, field, &name, err) < 0)
            return -1;
        if (!name) {
            error_format(err, ERR_USAGE, "each of \"%s\" needs a \"%s\"", key, field);
            return json_blame_string(err, credentials, key, i);
        }
        add_entry(draft, key, name, EFFECT_DENY, action);
        if (strcmp(json_peek_text(item, "mode"), "deny") == 0)
            source_take(file, item, "mode");
        else
            source_skip(file, item, "mode",
                        "the credential is denied instead; `writ secret set` brokers one");
    }
    return 0;
}

static int add_credentials(struct draft *draft, struct source *file, const json_t *sandbox,
                           struct error *err)
{
    json_t *credentials = NULL;
    if (source_object(file, sandbox, "credentials", &credentials, err) < 0 ||
        add_credential_list(draft, file, credentials, ACTION_ENV, err) < 0)
        return -1;
    return add_credential_list(draft, file, credentials, ACTION_READ, err);
}

int srt_add_limits(struct draft *draft, struct source *file, const json_t *sandbox,
                   struct error *err)
{
    static const char why[] =
        "it is for commands alone, and a right would open it to file tools too";
    CLEANUP(lists_done) struct lists lists = {0};
    if (read_lists(file, sandbox, &lists, err) < 0)
        return -1;
    add_hosts_and_write_denies(draft, &lists);
    add_read_denies(draft, &lists, lies_in(".", &lists.allow_read));
    drop_list(draft, "allowRead", &lists.allow_read, why);
    drop_list(draft, "allowWrite", &lists.allow_write, why);
    return add_credentials(draft, file, sandbox, err);
}

/* "Nothing in the homes but these" has an exact enough form: allow these, and nothing else. */
static void add_enclosed_paths(struct draft *draft, const struct lists *lists)
{
    add_list(draft, "allowRead", &lists->allow_read, EFFECT_ALLOW, ACTION_READ);
    add_read_denies(draft, lists, true);
    for (size_t i = 0; i < lists->allow_write.count; i++) {
        const char *entry = lists->allow_write.items[i];
        if (lies_in(entry, &lists->allow_read))
            add_entry(draft, "allowWrite", entry, EFFECT_ALLOW, ACTION_WRITE);
        else
            drop_entry(draft, "allowWrite", entry,
                       "writing allows reading, and allowRead does not cover it");
    }
}

static void add_paths(struct draft *draft, const struct lists *lists)
{
    for (size_t i = 0; i < lists->deny_read.count && lists->allow_read.count > 0; i++) {
        if (holds_projects(lists->deny_read.items[i])) {
            add_enclosed_paths(draft, lists);
            return;
        }
    }
    draft_add(draft, EFFECT_ALLOW, ACTION_READ, "/**", "the sandbox lets all be read");
    add_read_denies(draft, lists, false);
    drop_list(draft, "allowRead", &lists->allow_read, "no allow can lift a deny");
    add_list(draft, "allowWrite", &lists->allow_write, EFFECT_ALLOW, ACTION_WRITE);
}

static int add_file(struct draft *draft, struct source *file, struct error *err)
{
    if (!json_object_get(file->root, "network") && !json_object_get(file->root, "filesystem"))
        return error_set(
            err, ERR_USAGE,
            "it has neither \"network\" nor \"filesystem\"; is it another tool's file?");
    CLEANUP(lists_done) struct lists lists = {0};
    if (read_lists(file, file->root, &lists, err) < 0)
        return -1;
    draft_add(draft, EFFECT_ALLOW, ACTION_EXEC, "*", "the sandbox runs any command");
    draft_add(draft, EFFECT_ALLOW, ACTION_TOOL, "*", "the sandbox does not judge tools");
    add_paths(draft, &lists);
    add_hosts_and_write_denies(draft, &lists);
    return add_credentials(draft, file, file->root, err);
}

int srt_read(struct draft *draft, struct source *files, size_t count, struct error *err)
{
    (void)count;
    return add_file(draft, files, err) < 0 ? source_blame(files, err) : 0;
}
