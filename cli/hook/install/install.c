#include "cli/hook/install/install.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/hook/install/health.h"
#include "cli/hook/settings/entries.h"
#include "cli/kit/credential.h"
#include "cli/kit/output.h"

const struct flag install_flags[] = {
    {"--settings", FLAG_TEXT, "FILE", "the file to edit; default: the tool's own, in your home"},
    {0},
};

static int find_settings(const struct arguments *arguments, const struct agent *agent, char **out,
                         struct error *err)
{
    if (arguments_have(arguments, "--settings"))
        return file_absolute_path(arguments_text(arguments, "--settings"), out, err);
    return settings_find_users(agent, out, err);
}

static int make_command(const struct arguments *arguments, const struct agent *agent,
                        struct buf *out, struct error *err)
{
    CLEANUP(string_free) char *program = NULL;
    if (file_real_path("/proc/self/exe", &program, err) < 0)
        return -1;
    text_shell_quote(out, program);
    buf_printf(out, " hook %s", agent->name);

    const char *token_file = arguments_text(arguments, "--token-file");
    if (token_file) {
        CLEANUP(string_free) char *path = NULL;
        CLEANUP(secret_free) char *token = NULL;
        if (file_absolute_path(token_file, &path, err) < 0 ||
            credential_from_file(path, &token, err) < 0)
            return -1;
        buf_add_text(out, " --token-file ");
        text_shell_quote(out, path);
    }
    CLEANUP(json_free) json_t *text = json_string(buf_text(out));
    return text ? 0 : error_set(err, ERR_UNSUPPORTED, "a path is not UTF-8: %s", buf_text(out));
}

/* Amp starts a program without arguments. The shell stays, to give a killed hook a status. */
static int write_script(const char *path, const char *command, struct error *err)
{
    CLEANUP(string_free) char *directory = path_parent(path);
    CLEANUP(string_free) char *text = xasprintf("#!/bin/sh\n%s\nexit $?\n", command);
    if (directory_make(directory, err) < 0 ||
        file_replace(path, span_of(text), FILE_DURABLE, err) < 0)
        return -1;
    return chmod(path, S_IRWXU) < 0 ? error_errno(err, "cannot make %s executable", path) : 0;
}

static void print_list(const struct strings *list)
{
    for (size_t i = 0; i < list->count; i++) {
        struct span rest = span_of(list->items[i]);
        const char *indent = "- ";
        for (struct span line; span_next(&rest, '\n', &line); indent = "  ") {
            line = span_trim(line);
            text_print(stdout, "%s%.*s\n", indent, (int)line.len, line.data);
        }
    }
}

static void tell(const struct arguments *arguments, const struct agent *agent, const char *path,
                 bool installed, bool changed)
{
    CLEANUP(health_done) struct health health = {0};
    CLEANUP(json_free)
    json_t *outcome = json_pack("{ss so sb sb}", "tool", agent->name, "settings", json_bytes(path),
                                "installed", installed, "changed", changed);
    if (installed) {
        health_examine(agent, &health);
        json_put(outcome, "active", json_boolean(health.problems.count == 0));
        json_put(outcome, "problems", json_from_strings(&health.problems));
        json_put(outcome, "cautions", json_from_strings(&health.cautions));
    }
    if (output_json(arguments, outcome))
        return;
    if (!installed) {
        text_print(stdout, "%s %s.\n", changed ? "Removed the hook from" : "No hook was in", path);
        return;
    }
    text_print(stdout, "%s %s. To undo: writ hook uninstall %s%s\n",
               changed ? "Added the hook to" : "The hook is already in", path, agent->name,
               arguments_have(arguments, "--settings") ? " --settings FILE" : "");
    text_print(stdout,
               health.problems.count ? "It does NOT work yet in %s:\n" : "It is active in %s.\n",
               health.directory);
    print_list(&health.problems);
    if (health.cautions.count)
        puts("Bear in mind:");
    print_list(&health.cautions);
    puts("`writ doctor` checks this again, in any directory.");
}

static int edit(const struct arguments *arguments, bool install, struct error *err)
{
    const struct agent *agent = NULL;
    CLEANUP(string_free) char *path = NULL;
    CLEANUP(buf_done) struct buf command = {0};
    CLEANUP(jsonc_done) struct jsonc settings = {0};
    if (agent_find(arguments->operands.items[0], agent_has_hook, &agent, err) < 0 ||
        find_settings(arguments, agent, &path, err) < 0 ||
        (install && make_command(arguments, agent, &command, err) < 0) ||
        jsonc_open(path, &settings, err) < 0)
        return -1;

    CLEANUP(string_free) char *directory = path_parent(path);
    CLEANUP(string_free) char *script = path_join(directory, ENTRIES_AMP_SCRIPT);
    CLEANUP(string_free) char *before = xstrdup(buf_text(&settings.text));
    bool is_amp = agent->hook->tool_variable;
    const char *wanted = is_amp ? script : buf_text(&command);
    if (entries_set(&settings, agent, install ? wanted : NULL, err) < 0)
        return error_wrap(err, "%s", path);

    bool changed = strcmp(before, buf_text(&settings.text)) != 0;
    if ((is_amp && install && write_script(script, buf_text(&command), err) < 0) ||
        (changed && jsonc_save(&settings, err) < 0))
        return -1;
    if (is_amp && !install && changed)
        unlink(script);
    tell(arguments, agent, path, install, changed);
    return 0;
}

int install_hook(const struct arguments *arguments, struct error *err)
{
    return edit(arguments, true, err);
}

int uninstall_hook(const struct arguments *arguments, struct error *err)
{
    return edit(arguments, false, err);
}
