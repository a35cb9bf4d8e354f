#include "cli/hook/wrap.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/text.h"
#include "executor/session/place.h"

#define QUOTED_QUOTE "'\\''"

static void add_word(struct buf *out, const char *before, const char *word)
{
    buf_add_text(out, before);
    text_shell_quote(out, word);
}

/* A conversation that is resumed starts in the project's directory again, so the process counts. */
static char *name_session(const struct hook_caller *caller)
{
    const char *variable = caller->agent->hook->pid_variable;
    const char *process = variable ? setting_of(variable) : NULL;
    CLEANUP(string_free)
    char *place = xconcat(caller->worktree->name, "\n", process ? process : "", "\n",
                          caller->conversation ? caller->conversation : "");
    return session_name_in(caller->agent->name, place);
}

char *wrap_session_place(const struct hook_caller *caller, const char *home)
{
    CLEANUP(string_free) char *name = name_session(caller);
    return session_place(home, caller->claims.id, name, NULL);
}

/* A model that expects each command to start afresh would run the next in the wrong place. */
static bool keeps_cd(const struct hook_caller *caller)
{
    const char *variable = caller->agent->hook->keeps_cd_unless;
    return variable && !setting_of(variable) && !caller->is_subagent;
}

static void add_session(const struct hook_caller *caller, const char *home, bool in_background,
                        struct buf *out, char **kept_directory)
{
    CLEANUP(string_free) char *name = name_session(caller);
    buf_printf(out, " --session=%s --end-with-caller", name);
    if (!keeps_cd(caller))
        return;
    buf_add_text(out, in_background ? " --follow-cd" : " --keep-cd");
    CLEANUP(string_free) char *place = wrap_session_place(caller, home);
    *kept_directory = session_kept_directory(place, caller->directory);
}

int wrap_prefix(const struct hook_caller *caller, const char *token_path, bool in_background,
                struct buf *out, char **kept_directory, struct error *err)
{
    CLEANUP(string_free) char *program = NULL;
    CLEANUP(string_free) char *home = NULL;
    if (file_real_path("/proc/self/exe", &program, err) < 0 || home_of_writ(&home, err) < 0)
        return -1;
    /* The agent's shell may have other variables than its hook. */
    add_word(out, "WRIT_HOME=", home);
    if (getenv("WRIT_URL"))
        add_word(out, " WRIT_URL=", client_url(caller->session.client));
    CLEANUP(string_free) char *ca_file = destination_ca_variable();
    if (ca_file)
        add_word(out, " WRIT_CA_FILE=", ca_file);
    add_word(out, " ", program);
    add_word(out, " run --token-file=", token_path);
    add_word(out, " --worktree=", caller->worktree->name);
    add_session(caller, home, in_background, out, kept_directory);
    /* If the command has a terminal, it is the model that types there. */
    buf_add_text(out, " --no-prompt -- bash -c ");

    CLEANUP(json_free) json_t *text = json_string(buf_text(out));
    return text ? 0 : error_set(err, ERR_UNSUPPORTED, "a path is not UTF-8: %s", buf_text(out));
}

/* Always in quotes, since some shells expand words that POSIX leaves alone. */
char *wrap_command(const char *prefix, const char *command)
{
    struct buf line = {0};
    buf_printf(&line, "%s'%s", prefix, command[0] == '-' || command[0] == '+' ? " " : "");
    for (; *command; command++) {
        if (*command == '\'')
            buf_add_text(&line, QUOTED_QUOTE);
        else
            buf_add_char(&line, *command);
    }
    buf_add_char(&line, '\'');
    return buf_take(&line);
}

char *wrap_undo(const char *prefix, const char *line)
{
    if (!text_starts_with(line, prefix) || line[strlen(prefix)] != '\'')
        return xstrdup(line);
    CLEANUP(buf_done) struct buf command = {0};
    for (const char *at = line + strlen(prefix) + 1; at[0] && at[1];) {
        buf_add_char(&command, *at);
        at += text_starts_with(at, QUOTED_QUOTE) ? strlen(QUOTED_QUOTE) : 1;
    }
    CLEANUP(string_free) char *again = wrap_command(prefix, buf_text(&command));
    return strcmp(again, line) == 0 ? buf_take(&command) : xstrdup(line);
}
