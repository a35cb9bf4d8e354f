/* Programs that run the rest of their words as a command. */
#include <string.h>

#include "base/alloc.h"
#include "policy/shell/walk.h"

static const struct wrapper wrappers[] = {
    {"builtin", "", "", .harmless = true},
    {"command", " -p ", "", .harmless = true},
    {"exec", "", "", .harmless = true},
    {"nohup", "", "", .harmless = true},
    {"time", " -p ", "", .harmless = true, .assigns = true},
    {"env", "", "", .harmless = true, .assigns = true},
    {"nice", "", " -n --adjustment ", .harmless = true},
    {"stdbuf", "", " -i -o -e --input --output --error ", .harmless = true},
    {"timeout", " -v --verbose --foreground --preserve-status ", " -k -s --kill-after --signal ",
     .operands = 1, .harmless = true},
    {"setsid", " -c -f -w --ctty --fork --wait ", "", .harmless = false},
    {"sudo", " -E -H -n -b -k ", " -u -g --user --group ", .assigns = true},
    {"doas", " -n ", " -u ", .harmless = false},
    {"noglob", "", "", .harmless = false},
    {"nocorrect", "", "", .assigns = true},
    {"-", "", "", .harmless = false},
};

/* Their options are not listed, so any of their words may be the program. */
static const struct wrapper unlisted = {0};
static const char unlisted_names[] =
    " busybox bwrap caffeinate chroot chrt fakeroot firejail gdb ionice ltrace nsenter numactl "
    "perf pkexec prlimit setarch setpriv strace systemd-run taskset toybox unbuffer unshare "
    "valgrind xvfb-run ";

const struct wrapper *wrapper_named(const char *name)
{
    for (size_t i = 0; i < COUNT(wrappers); i++)
        if (wrappers[i].name[0] == name[0] && strcmp(wrappers[i].name, name) == 0)
            return &wrappers[i];
    return word_listed(unlisted_names, name) ? &unlisted : NULL;
}

bool wrapper_only_looks(struct phrase words)
{
    return strcmp(phrase_text(words, 0), "command") == 0 &&
           word_listed(" -v -V ", phrase_text(words, 1));
}

/* As in "-n5" and "--signal=KILL". */
static bool holds_its_value(const struct wrapper *wrapper, const char *option)
{
    size_t len = option[1] == '-' ? strcspn(option, "=") : 2;
    CLEANUP(string_free) char *name = xstrndup(option, len);
    return strlen(option) > len && word_listed(wrapper->valued, name);
}

size_t wrapper_options_end(const struct wrapper *wrapper, struct phrase words)
{
    size_t end = 1;
    for (bool more = true; more && end < words.count && word_may_start(&words.words[end], "-");) {
        const char *option = words.words[end++].text;
        more = strcmp(option, "--") != 0;
        if (word_listed(wrapper->valued, option))
            end++;
        else if (more && !word_listed(wrapper->flags, option) && !holds_its_value(wrapper, option))
            return 0;
    }
    end += wrapper->operands;
    for (size_t i = 1; i < end; i++)
        if (i >= words.count || !word_is_single(&words.words[i]))
            return 0;
    return end;
}

/* Some options make a wrapper split a word into a command, or hand its words to a shell. */
static void doubt_scripts(const struct invocation *call)
{
    /* The first two lead to builtins, and "exec -a git-push git" is a push. */
    if (word_listed(" builtin command exec ", call->name))
        walk_doubt(call->walk, "builtin, command or exec with these options");
    bool is_env = strcmp(call->name, "env") == 0;
    if (!is_env && !word_listed(" sudo doas ", call->name))
        return;
    for (size_t i = 1; i < call->rest.count; i++) {
        const char *word = call->rest.words[i].text;
        if (word[0] == '-' && (word[1] == '-' ? word[2] && strchr(is_env ? "s" : "sl", word[2])
                                              : strpbrk(word, is_env ? "S" : "si") != NULL))
            walk_doubt(call->walk, "a wrapper that splits its words itself, such as env -S");
    }
}

bool wrapper_skip(const struct wrapper *wrapper, struct invocation *call)
{
    size_t end = wrapper->name ? wrapper_options_end(wrapper, call->rest) : 0;
    call->plain &= wrapper->harmless && end > 0;
    if (end == 0) {
        doubt_scripts(call);
        return false;
    }
    for (; wrapper->assigns && strchr(phrase_text(call->rest, end), '='); end++) {
        const struct word *assignment = &call->rest.words[end];
        if (!word_is_single(assignment))
            walk_doubt_mildly(call->walk, WRAPPED_EXPANSION);
        /* Where `time` is a program, it would take a word with a slash for a program's path. */
        call->plain &= variable_assign(call, assignment, true) &&
                       (strcmp(wrapper->name, "env") == 0 || !strchr(assignment->text, '/'));
    }
    /* Alone, `exec` only keeps its redirects. */
    call->implied = end == call->rest.count && strcmp(wrapper->name, "exec") == 0;
    call->rest = phrase_from(call->rest, end);
    return true;
}
