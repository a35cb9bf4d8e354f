/* What an assignment means for the commands after it. */
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/name.h"
#include "policy/shell/walk.h"

#define RUNS_VALUE "a variable whose value a shell or git may run"

/* Lists of names, in which a "*" at either end stands for any text. */

/* They choose a language, colours or verbosity, and never a program or a file. */
static const char harmless[] =
    "CI TZ LANG LANGUAGE LC_* TERM COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE "
    "DEBUG "
    "VERBOSE NODE_ENV RAILS_ENV RUST_LOG RUST_BACKTRACE CARGO_TERM_COLOR PYTHONUNBUFFERED "
    "PYTHONDONTWRITEBYTECODE PYTHONHASHSEED GOOS GOARCH CGO_ENABLED GIT_AUTHOR_* GIT_COMMITTER_* "
    "GIT_TERMINAL_PROMPT GIT_OPTIONAL_LOCKS";

/* Their value is a command. */
static const char commands[] = "*EDITOR VISUAL *PAGER BROWSER *ASKPASS GIT_SSH GIT_SSH_COMMAND "
                               "GIT_EXTERNAL_DIFF GIT_PROXY_COMMAND";

/* With these, a shell or git runs text that the line does not show as a command. */
static const char unreadable[] =
    "BASH* COMP_* COMPREPLY DIRSTACK FUNCNAME GROUPS PIPESTATUS ENV ZDOTDIR ARGV0 SHELLOPTS PS0 "
    "PS1 PS2 "
    "PS3 PS4 PROMPT* *NULLCMD GIT_CONFIG_COUNT "
    "GIT_CONFIG_PARAMETERS GIT_CONFIG_KEY_* GIT_CONFIG_VALUE_* aliases galiases saliases commands "
    "functions options";

/* A shell evaluates what is assigned to these as arithmetic. */
static const char integers[] =
    "RANDOM SRANDOM SECONDS OPTIND HISTCMD HISTSIZE SAVEHIST LINENO "
    "COLUMNS LINES SHLVL MAILCHECK TMOUT FUNCNEST KEYTIMEOUT LISTMAX ERRNO "
    "UID EUID GID EGID TRY_BLOCK_*";

/* The shell's own, and those that are often exported already, so that assigning is exporting. */
static const char special[] =
    "_ *PATH *path HOME *_HOME *_ROOT *_DIR IFS PWD OLDPWD SHELL TMP* REPLY reply OPTARG MAPFILE "
    "MATCH match argv STTY HIST* ZSH* POSIXLY_CORRECT *IGNORE LD_* DYLD_* GIT_* SSH_* XDG_* "
    "LESS* *FLAGS *OPTS *OPTIONS *_ENV *_PROXY *_proxy *CONFIG* npm_* CC CXX PYTHON* PERL* RUBY* "
    "NODE_*";

static bool is_among(const char *list, const char *name)
{
    struct span rest = span_of(list);
    for (struct span entry; span_next(&rest, ' ', &entry);) {
        bool any_start = entry.data[0] == '*';
        bool any_end = entry.data[entry.len - 1] == '*';
        size_t len = entry.len - any_start - any_end;
        size_t name_len = strlen(name);
        if (name_len < len)
            continue;
        size_t skipped = any_start && !any_end ? name_len - len : 0;
        size_t window = any_start || !any_end ? name_len - skipped : len;
        if ((any_start || window == len) &&
            memmem(name + skipped, window, entry.data + any_start, len))
            return true;
    }
    return false;
}

bool variable_is_special(const char *name)
{
    return is_among(special, name) || is_among(commands, name) || is_among(unreadable, name);
}

bool variable_assign(const struct invocation *call, const struct word *assignment, bool exported)
{
    struct shell_walk *walk = call->walk;
    size_t len = strspn(assignment->text, NAME_ALNUM "_");
    bool appends = text_starts_with(assignment->text + len, "+=");
    /* dash has no "+=", and would run a word with a slash as a program. */
    if (assignment->text[len + appends] != '=' || (appends && strchr(assignment->text, '/'))) {
        walk_doubt_mildly(walk, "an assignment to something other than a plain name");
        return false;
    }
    CLEANUP(string_free) char *name = xstrndup(assignment->text, len);
    const char *value = assignment->text + len + appends + 1;
    bool numeric = assignment->numeric || !value[strspn(value, "0123456789")];
    numeric &= assignment->numeric || value[0];
    strings_add(numeric ? &walk->numeric : &walk->textual, name);
    value_note(walk, name, appends ? (char[]){HOLE_WORDS, '\0'} : value);
    walk->lost |= word_listed(" HOME CDPATH cdpath PWD ", name);

    if (strcmp(name, "ARGV0") == 0 || (appends && is_among(commands, name)) ||
        (text_starts_with(name, "GIT_CONFIG_") && strcasestr(value, "alias.")))
        walk_doubt(walk, RUNS_VALUE);
    else if (is_among(unreadable, name) || (is_among(integers, name) && !numeric))
        walk_doubt_mildly(walk, RUNS_VALUE);
    if (is_among(commands, name)) {
        if (!value[0] || word_listed(" cat true : ", value))
            return true;
        walk->feeds_input = true; /* as a pager is fed */
        walk_later(call, value);
    }
    return is_among(harmless, name) || (!exported && !variable_is_special(name));
}
