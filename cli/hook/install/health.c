#include "cli/hook/install/health.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/home.h"
#include "base/text.h"
#include "cli/hook/install/listing.h"
#include "cli/hook/install/trial.h"
#include "cli/hook/settings/entries.h"
#include "git/repo/repository.h"

#define ADD(list, ...) strings_adopt(&(list), xasprintf(__VA_ARGS__))

struct health_check {
    const struct agent *agent;
    struct settings_stack settings;
    const json_t *entry;              /* Writ's, or NULL */
    const struct settings_file *file; /* that has it */
    struct health *health;
};

static void examination_done(struct health_check *exam)
{
    settings_stack_done(&exam->settings);
}

static bool is_on(const char *value)
{
    return value && value[0] && strcmp(value, "0") != 0 && strcmp(value, "false") != 0;
}

static void check_switch(struct health_check *exam, const struct hook_switch *off)
{
    const struct settings_file *file = settings_deciding(&exam->settings, off->key);
    if (!file || (off->only_in_system && file->scope != SCOPE_SYSTEM) ||
        (off->spares_system && exam->file->scope == SCOPE_SYSTEM))
        return;
    const json_t *value = settings_value(file, off->key);
    bool is_set = json_is_true(value) || json_string_length(value) > 0;
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *item = json_string_value(json_array_get(value, i));
        is_set |= item && off->item && text_starts_with(item, off->item);
    }
    if (is_set == off->when)
        ADD(exam->health->problems, "with \"%s\" as it is in %s, %s\ntake that out", off->key,
            file->path, off->effect);
}

static void check_variable(struct health_check *exam, const char *name)
{
    CLEANUP(string_free) char *key = xconcat("env.", name);
    const struct settings_file *file = settings_deciding(&exam->settings, key);
    if (is_on(file ? json_string_value(settings_value(file, key)) : setting_of(name)))
        ADD(exam->health->problems, "with %s set%s%s, no hook runs\nunset it", name,
            file ? " in " : "", file ? file->path : "");
}

static void check_disabled(struct health_check *exam, const struct settings_file *file)
{
    const json_t *names = settings_value(file, exam->agent->hook->disabled_key);
    const json_t *name = json_object_get(exam->entry, "name");
    for (size_t i = 0; i < json_array_size(names); i++)
        if (json_equal(json_array_get(names, i),
                       name ? name : json_object_get(exam->entry, "command")))
            ADD(exam->health->problems, "\"%s\" in %s names it\ntake that out",
                exam->agent->hook->disabled_key, file->path);
}

static void check_trust(struct health_check *exam)
{
    struct error ignored;
    const struct hook_protocol *hook = exam->agent->hook;
    const struct settings_file *file = settings_deciding(&exam->settings, hook->trust_key);
    bool asks = !file || file->scope == SCOPE_PROJECT ||
                !json_is_false(settings_value(file, hook->trust_key));
    CLEANUP(string_free) char *home = NULL;
    if (asks && agent_find_home(exam->agent, &home, &ignored) == 0 &&
        !hook->trusts(home, exam->health->directory))
        ADD(exam->health->problems,
            "%s does not trust this folder, and runs no hook in such a one\n"
            "start it here and trust the folder",
            exam->agent->title);
}

static void check_settings(struct health_check *exam)
{
    const struct hook_protocol *hook = exam->agent->hook;
    for (const struct hook_switch *off = hook->switches; off && off->key; off++)
        check_switch(exam, off);
    for (const char *const *name = hook->off_variables; name && *name; name++)
        check_variable(exam, *name);
    for (size_t i = 0; hook->disabled_key && i < exam->settings.count; i++)
        check_disabled(exam, &exam->settings.files[i]);
    if (hook->trusts)
        check_trust(exam);
    if (!entries_are_complete(exam->agent, &exam->settings))
        ADD(exam->health->problems,
            "it is not installed for all of %s's events\nrun `writ hook install %s` again",
            exam->agent->title, exam->agent->name);
}

static void add_cautions(struct health_check *exam)
{
    const struct agent *agent = exam->agent;
    CLEANUP(strings_done) struct strings others = {0};
    entries_list_others(agent, &exam->settings, false, &others);
    for (size_t i = 0; i < others.count; i++)
        ADD(exam->health->cautions, "Another hook sees shell commands: %s. %s", others.items[i],
            agent->hook->rewriting == REWRITING_IN_TURN
                ? "If it comes after Writ's, what it adds to one runs outside the sandbox."
                : "Writ answers after it, so a rewrite of its own has no effect.");

    CLEANUP(strings_done) struct strings unseen = {0};
    entries_list_others(agent, &exam->settings, true, &unseen);
    for (size_t i = 0; i < unseen.count; i++)
        ADD(exam->health->cautions,
            "Writ cannot wait for another hook, %s. If it rewrites a command, that runs outside "
            "the sandbox.",
            unseen.items[i]);
    if (exam->file->scope == SCOPE_PROJECT)
        ADD(exam->health->cautions,
            "It is in %s, so %s lacks it when started in another directory, such as a worktree.",
            exam->file->path, agent->title);
    if (entries_hide_rules(agent, exam->file))
        ADD(exam->health->cautions, "No rule after Writ's in %s is reached.", exam->file->path);
    strings_add(&exam->health->cautions, agent->hook->advice);
}

/* The user may think that it is there. */
static void explain_absence(struct health_check *exam, const char *main_checkout)
{
    const struct agent *agent = exam->agent;
    struct health *health = exam->health;
    CLEANUP(settings_stack_done) struct settings_stack of_main = {0};
    settings_stack_read(agent, &(struct settings_place){main_checkout, main_checkout}, &of_main);
    for (size_t i = 0; i < of_main.count + exam->settings.count; i++) {
        const struct settings_file *file =
            i < of_main.count ? &of_main.files[i] : &exam->settings.files[i - of_main.count];
        if (health->is_installed || !entries_are_mentioned(agent, file->path))
            continue;
        health->is_installed = true;
        if (file->fault)
            ADD(health->problems, "%s passes over a file that it cannot read: %s\nmend it",
                agent->title, file->fault);
        else if (entries_find(agent, &of_main, agent->hook->event, NULL))
            ADD(health->problems,
                "it is in %s, which %s does not read when started here\n"
                "run `writ hook install %s` without --settings",
                file->path, agent->title, agent->name);
        else
            ADD(health->problems,
                "as it stands in %s, not every call comes to it\nrun `writ hook install %s` again",
                file->path, agent->name);
    }
    if (!health->is_installed)
        ADD(health->problems,
            "it is in none of the files that %s reads when started here\n"
            "run `writ hook install %s` without --settings",
            agent->title, agent->name);
}

void health_examine(const struct agent *agent, struct health *out)
{
    struct error err;
    CLEANUP(string_free) char *repo = NULL;
    out->directory = checkout_resolve(".", ".");
    if (repository_find(out->directory, &repo, &err) < 0)
        repo = xstrdup(out->directory);
    CLEANUP(examination_done) struct health_check exam = {agent, .health = out};
    settings_stack_read(agent, &(struct settings_place){out->directory, repo}, &exam.settings);
    exam.entry = entries_find(agent, &exam.settings, agent->hook->event, &exam.file);
    if (!exam.entry) {
        explain_absence(&exam, repo);
        return;
    }

    out->is_installed = true;
    check_settings(&exam);
    if ((agent->hook->lists_hooks && listing_require_active(agent, out->directory, &err) < 0))
        strings_add(&out->problems, err.message);
    if (trial_run(agent, exam.entry, out->directory, &err) < 0)
        strings_add(&out->problems, err.message);
    add_cautions(&exam);
}

void health_done(struct health *health)
{
    string_free(&health->directory);
    strings_done(&health->problems);
    strings_done(&health->cautions);
}
