#include "policy/import/sandbox.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"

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

struct field {
    const char *key;
    struct strings *list; /* NULL for a field that is read elsewhere */
};

/* Reads the fields, which end in one without a key, and reports the others that are set. */
static int read_fields(struct draft *draft, const json_t *object, const struct field *fields,
                       struct error *err)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)object, key, value) {
        const struct field *field = fields;
        while (field->key && strcmp(field->key, key) != 0)
            field++;
        if (field->list && json_get_strings(object, key, OPTIONAL, field->list, err) < 0)
            return -1;
        if (field->list)
            strings_trim(field->list);
        bool unset = json_is_false(value) || json_is_null(value) ||
                     (json_is_array(value) && json_array_size(value) == 0);
        if (!field->key && !unset)
            foreign_drop(&(struct foreign){.draft = draft, .text = key},
                         "a policy has no such setting");
    }
    return 0;
}

static int read_lists(struct draft *draft, const json_t *settings, struct lists *out,
                      struct error *err)
{
    const struct field top[] = {{"network", NULL}, {"filesystem", NULL}, {"$schema", NULL}, {0}};
    const struct field hosts[] = {
        {"allowedDomains", &out->allowed_domains}, {"deniedDomains", &out->denied_domains}, {0}};
    const struct field paths[] = {{"allowRead", &out->allow_read},
                                  {"denyRead", &out->deny_read},
                                  {"allowWrite", &out->allow_write},
                                  {"denyWrite", &out->deny_write},
                                  {0}};
    json_t *network = NULL;
    json_t *filesystem = NULL;
    if (json_get_member(settings, "network", OPTIONAL, JSON_OBJECT, &network, err) < 0 ||
        json_get_member(settings, "filesystem", OPTIONAL, JSON_OBJECT, &filesystem, err) < 0 ||
        read_fields(draft, settings, top, err) < 0 || read_fields(draft, network, hosts, err) < 0)
        return -1;
    return read_fields(draft, filesystem, paths, err);
}

static void add_entry(struct draft *draft, const char *key, const char *entry, enum effect effect,
                      enum action action)
{
    CLEANUP(string_free) char *text = xasprintf("%s %s", key, entry);
    struct foreign rule = {.draft = draft, .text = text, .effect = effect};
    bool in_home = entry[0] == '~' && strchr("/", entry[1]);
    if (!entry[0])
        foreign_drop(&rule, "it is empty");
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

int sandbox_add_limits(struct draft *draft, const json_t *settings, struct error *err)
{
    static const char why[] =
        "it is for commands alone, and a right would open it to file tools too";
    CLEANUP(lists_done) struct lists lists = {0};
    if (read_lists(draft, settings, &lists, err) < 0)
        return -1;
    add_hosts_and_write_denies(draft, &lists);
    add_list(draft, "denyRead", &lists.deny_read, EFFECT_DENY, ACTION_READ);
    drop_list(draft, "allowRead", &lists.allow_read, why);
    drop_list(draft, "allowWrite", &lists.allow_write, why);
    return 0;
}

/* Whether the entry is where projects live, so that as a deny it would hide the worktree. */
static bool holds_projects(const char *entry)
{
    static const char *const places[] = {"/", "/home", "/Users", "~"};
    CLEANUP(string_free) char *normal = path_normalize(entry);
    for (size_t i = 0; i < COUNT(places); i++)
        if (strcmp(normal, places[i]) == 0)
            return true;
    return false;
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

/* "Nothing in the homes but these" has an exact enough form: allow these, and nothing else. */
static void add_enclosed_paths(struct draft *draft, const struct lists *lists)
{
    add_list(draft, "allowRead", &lists->allow_read, EFFECT_ALLOW, ACTION_READ);
    for (size_t i = 0; i < lists->deny_read.count; i++) {
        const char *entry = lists->deny_read.items[i];
        if (holds_projects(entry))
            drop_entry(draft, "denyRead", entry,
                       "no allow can lift a deny, so instead nothing but allowRead is allowed");
        else
            add_entry(draft, "denyRead", entry, EFFECT_DENY, ACTION_READ);
    }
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
    add_list(draft, "denyRead", &lists->deny_read, EFFECT_DENY, ACTION_READ);
    drop_list(draft, "allowRead", &lists->allow_read, "no allow can lift a deny");
    add_list(draft, "allowWrite", &lists->allow_write, EFFECT_ALLOW, ACTION_WRITE);
}

int import_srt(const json_t *settings, struct import *out, struct error *err)
{
    if (!json_object_get(settings, "network") && !json_object_get(settings, "filesystem"))
        return error_set(
            err, ERR_USAGE,
            "it has neither \"network\" nor \"filesystem\"; is it another tool's file?");
    CLEANUP(draft_done) struct draft draft = draft_new();
    CLEANUP(lists_done) struct lists lists = {0};
    if (read_lists(&draft, settings, &lists, err) < 0)
        return -1;
    draft_add(&draft, EFFECT_ALLOW, ACTION_EXEC, "*", "the sandbox runs any command");
    draft_add(&draft, EFFECT_ALLOW, ACTION_TOOL, "*", "the sandbox does not judge tools");
    add_paths(&draft, &lists);
    add_hosts_and_write_denies(&draft, &lists);
    return draft_finish(&draft, out, err);
}
