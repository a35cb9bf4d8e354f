#include "policy/command.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"
#include "policy/name.h"

#define BLANKS " \t"

/* What a program does with its later words. Each kind does at least what those before it do. */
enum launcher {
    LAUNCHER_NONE,
    LAUNCHER_WRAPPER, /* one of them names a program */
    LAUNCHER_SHELL,   /* after an option such as -c, they are a script */
    LAUNCHER_SCRIPT,  /* they are a script */
};

/* Each name has a space on either side. */
static const char *const launchers[] = {
    [LAUNCHER_WRAPPER] = " builtin busybox caffeinate chroot chrt command coproc doas env exec "
                         "fakeroot find gdb ionice ltrace nice nocorrect noglob nohup nsenter "
                         "numactl perf pkexec prlimit setarch setpriv setsid stdbuf strace sudo "
                         "systemd-run taskset time timeout toybox unbuffer unshare valgrind xargs "
                         "xvfb-run ",
    [LAUNCHER_SHELL] =
        " ash bash csh dash fish flock ksh mksh rbash runuser script sh su tcsh zsh ",
    [LAUNCHER_SCRIPT] = " eval parallel sg trap watch ",
};

static bool is_listed(const char *list, const char *name)
{
    size_t len = strlen(name);
    if (len == 0 || strchr(name, ' '))
        return false;
    for (const char *found = list; (found = strstr(found, name)); found++)
        if (found[-1] == ' ' && found[len] == ' ')
            return true;
    return false;
}

static enum launcher launcher_named(const char *word)
{
    enum launcher kind = LAUNCHER_SCRIPT;
    while (kind != LAUNCHER_NONE && !is_listed(launchers[kind], path_name(word)))
        kind--;
    return kind;
}

static bool is_assignment(const char *word)
{
    size_t len = strspn(word, NAME_ALNUM "_");
    return len > 0 && (word[len] == '=' || text_starts_with(word + len, "+="));
}

/* Whether a shell would do more with `line` than split it at blanks. */
static bool has_shell_syntax(const char *line)
{
    for (const char *byte = line; *byte; byte++) {
        bool starts_word = byte == line || strchr(BLANKS, byte[-1]);
        if (((unsigned char)*byte < ' ' && *byte != '\t') ||
            strchr("|&;<>()$`\\\"'*?[]{}", *byte) || (starts_word && strchr("#!~=", *byte)) ||
            (*byte == '~' && strchr("=:", byte[-1])))
            return true;
    }
    return false;
}

static void split_words(const char *line, struct strings *out)
{
    for (line += strspn(line, BLANKS); *line; line += strspn(line, BLANKS)) {
        size_t len = strcspn(line, BLANKS);
        strings_add_span(out, (struct span){line, len});
        line += len;
    }
}

/* Reads the words from left to right, noting each place at which a program may be named. */
struct scan {
    struct command *command;
    struct buf plain;
    enum launcher launcher; /* the furthest-reaching one so far */
    bool past_program;
    bool after_env;
};

static void add_start(struct scan *scan, size_t offset)
{
    *APPEND(scan->command->starts, scan->command->start_count) = scan->plain.len + offset;
}

static void add_word(struct scan *scan, const char *word)
{
    if (scan->plain.len > 0)
        buf_add_char(&scan->plain, ' ');
    /* Wrappers' options are not parsed: after one, every word may be the program. */
    if (!scan->past_program || scan->launcher != LAUNCHER_NONE) {
        add_start(scan, 0);
        if (path_name(word) != word)
            add_start(scan, (size_t)(path_name(word) - word));
        enum launcher launcher = launcher_named(word);
        scan->launcher = launcher > scan->launcher ? launcher : scan->launcher;
        scan->after_env |= strcmp(path_name(word), "env") == 0;
        scan->past_program |= !is_assignment(word);
    }
    buf_add_text(&scan->plain, word);
}

static void add_script(struct scan *scan, const char *script)
{
    scan->command->opaque |= has_shell_syntax(script);
    CLEANUP(strings_done) struct strings words = {0};
    split_words(script, &words);
    for (size_t i = 0; i < words.count; i++)
        add_word(scan, words.items[i]);
}

/* `sh -c`, `bash -lc`, `su --command`, `env -S`. */
static bool introduces_script(const struct scan *scan, const char *word)
{
    if (word[0] != '-' && word[0] != '+')
        return false;
    return (scan->launcher == LAUNCHER_SHELL && strchr(word, 'c')) ||
           (scan->after_env && (strchr(word, 'S') || text_starts_with(word, "--s")));
}

/* In `env -Sgit` and `su --command=git`, the script starts inside the option. */
static bool holds_script(const struct scan *scan, const char *word)
{
    const char *split = scan->after_env ? strchr(word, 'S') : NULL;
    return word[0] == '-' && (word[strspn(word, NAME_ALNUM "-")] || (split && split[1]));
}

static void scan_words(const struct strings *words, struct command *command)
{
    struct scan scan = {.command = command};
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        if (introduces_script(&scan, word))
            scan.launcher = LAUNCHER_SCRIPT;
        if (scan.launcher != LAUNCHER_SCRIPT) {
            add_word(&scan, word);
            continue;
        }
        command->opaque |= holds_script(&scan, word);
        add_script(&scan, word);
    }
    command->plain = buf_take(&scan.plain);
}

/* Only a shell of the system's, with nothing but a script, stands for that script. */
static bool is_bare_shell(const struct strings *words)
{
    if (words->count != 3 || strcmp(words->items[1], "-c") != 0)
        return false;
    const char *name = path_name(words->items[0]);
    struct span directory = {words->items[0], (size_t)(name - words->items[0])};
    const char *script = words->items[2] + strspn(words->items[2], BLANKS);
    return is_listed(" bash dash sh zsh ", name) && !strchr("-+", script[0]) &&
           (directory.len == 0 || span_equals(directory, "/bin/") ||
            span_equals(directory, "/usr/bin/"));
}

static char *join_exactly(const struct strings *words)
{
    struct buf exact = {0};
    for (size_t i = 0; i < words->count; i++) {
        if (i > 0)
            buf_add_char(&exact, ' ');
        size_t start = exact.len;
        buf_add_text(&exact, words->items[i][0] ? words->items[i] : " ");
        for (char *space = exact.data + start; (space = strchr(space, ' '));)
            *space = COMMAND_INNER_SPACE;
    }
    return buf_take(&exact);
}

static int check_size(size_t len, struct error *err)
{
    if (len > COMMAND_MAX_BYTES)
        return error_set(err, ERR_TOO_LARGE,
                         "the command line exceeds %d KiB; put it in a script and run that",
                         COMMAND_MAX_BYTES >> 10);
    return 0;
}

int command_from_argv(const struct strings *argv, struct command *out, struct error *err)
{
    if (argv->count == 0 || argv->items[0][0] == '\0')
        return error_set(err, ERR_USAGE, "the command is empty");
    size_t len = argv->count - 1;
    for (size_t i = 0; i < argv->count; i++)
        len += strlen(argv->items[i]);
    if (check_size(len, err) < 0)
        return -1;

    scan_words(argv, out);
    CLEANUP(strings_done) struct strings script = {0};
    if (is_bare_shell(argv))
        split_words(argv->items[2], &script);
    out->exact = join_exactly(script.count > 0 ? &script : argv);
    return 0;
}

int command_from_line(const char *line, struct command *out, struct error *err)
{
    if (check_size(strlen(line), err) < 0)
        return -1;
    CLEANUP(string_free) char *trimmed = span_dup(span_trim(span_of(line)));
    CLEANUP(strings_done) struct strings words = {0};
    split_words(trimmed, &words);
    if (command_from_argv(&words, out, err) < 0)
        return -1;
    out->opaque |= has_shell_syntax(trimmed);
    return 0;
}

struct span command_bare_pattern(struct span pattern)
{
    if (pattern.len > 2 && memcmp(pattern.data + pattern.len - 2, " *", 2) == 0)
        pattern.len -= 2;
    return pattern;
}

static bool matches_from(const char *pattern, const char *text, const size_t *starts, size_t count)
{
    struct span whole = span_of(pattern);
    struct span bare = command_bare_pattern(whole);
    struct span line = span_of(text);
    return glob_text_matches_from(whole, line, starts, count) ||
           (bare.len < whole.len && glob_text_matches_from(bare, line, starts, count));
}

bool command_matches(const struct command *command, const char *pattern)
{
    const size_t start = 0;
    if (strcmp(pattern, "*") == 0)
        return true;
    return !command->opaque && matches_from(pattern, command->exact, &start, 1);
}

bool command_may_launch(const struct command *command, const char *pattern)
{
    return command->opaque ||
           matches_from(pattern, command->plain, command->starts, command->start_count);
}

void command_done(struct command *command)
{
    free(command->exact);
    free(command->plain);
    free(command->starts);
    *command = (struct command){0};
}
