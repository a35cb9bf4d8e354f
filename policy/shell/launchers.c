/* Programs that run a script, or a command that they put together from their arguments. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/shell/walk.h"

static struct phrase one_word(struct phrase phrase, size_t index)
{
    return (struct phrase){&phrase.words[index], 1};
}

/* Whether the word is the output of one tool that prints a shell's settings, and nothing else. */
static bool prints_environment(const struct word *word)
{
    static const char tools[] =
        " asdf brew conda dbus-launch dircolors direnv fnm goenv jenv luarocks mamba micromamba "
        "minikube mise nodenv opam pdm pixi poetry pyenv rbenv ssh-agent ";
    const char *command = word->source + (word->source[0] == '"');
    if (!text_starts_with(command, "$(") && !text_starts_with(command, "<("))
        return false;
    command += strlen("$(");
    const char *end = command + strcspn(command, ";|&`()\n");
    CLEANUP(string_free) char *program = xstrndup(command, strcspn(command, " )"));
    return word_listed(" ) )\" ", end) && word_listed(tools, path_name(program));
}

/* A script's file is the sandbox's business, but a stream carries text from the line itself. */
static enum reach reach_of_script_file(const struct word *file)
{
    const char *name = path_name(file->text);
    if (prints_environment(file))
        return REACH_MENTIONS;
    bool in_system = strstr(file->text, "dev/") || strstr(file->text, "proc/");
    if ((in_system && !strchr(name, '.')) || word_listed(" stdin stdout stderr ", name) ||
        !name[strspn(name, "0123456789")])
        return REACH_ANYTHING;
    return strpbrk(name, HOLES) ? REACH_MENTIONS : REACH_NOTHING;
}

static void check_script_file(const struct invocation *call, size_t index)
{
    if (index < call->rest.count) {
        const struct word *file = &call->rest.words[index];
        walk_note_doubt(call->walk, reach_of_script_file(file), SCRIPT_FROM_STREAM);
        if (!word_is_single(file))
            walk_doubt_mildly(call->walk, SCRIPT_FROM_STREAM);
    } else if (call->input) {
        walk_doubt_mildly(call->walk, SCRIPT_FROM_STREAM);
        walk_later(call, call->input);
    } else {
        call->walk->runs_input = true;
    }
}

/* A virtual environment's script is known to set only variables. */
static void examine_source(struct invocation *call)
{
    const char *file = phrase_text(call->rest, 1);
    if (call->rest.count == 2 && !strpbrk(file, HOLES) && text_ends_with(file, "/bin/activate"))
        return;
    walk_note_doubt(call->walk, REACH_FILE, "a file that is sourced");
    walk_note_doubt(call->walk,
                    strchr("-", file[0]) ? REACH_ANYTHING
                                         : reach_of_script_file(&call->rest.words[1]),
                    SCRIPT_FROM_STREAM);
}

static void examine_shell(struct invocation *call)
{
    bool has_script = false;
    size_t next = 1;
    for (const char *option; strchr("-+", *(option = phrase_text(call->rest, next))) && *option;) {
        next++;
        if (strcmp(option, "--") == 0)
            break;
        if (word_listed(" --login --noprofile --norc --posix --version --help ", option))
            continue;
        size_t letters = 1 + strspn(option + 1, "cefilnuvx");
        bool named =
            strcmp(option + letters, "o") == 0 &&
            word_listed(" errexit nounset pipefail xtrace ", phrase_text(call->rest, next));
        bool takes_name = option[1] != '-' && strpbrk(option, "oO");
        /* With -s it reads its input, and with -k "git A=1 push" is a push. */
        bool is_tame = option[1] && !option[1 + strspn(option + 1, "abcefhilmnoptuvxBCEHOPT")];
        if (!option[1] || (option[letters] && !named))
            walk_note_doubt(call->walk, is_tame ? REACH_MENTIONS : REACH_ANYTHING,
                            "a shell with these options");
        next += takes_name;
        has_script |= strchr(option, 'c') != NULL;
        call->plain &= !strchr(option, 'i');
    }
    if (!has_script || next >= call->rest.count) {
        check_script_file(call, next);
    } else if (word_listed(" ash bash dash sh zsh ", call->name)) {
        call->implied = true;
        walk_script(call, one_word(call->rest, next), false);
    } else {
        walk_doubt(call->walk, "a script for another kind of shell");
    }
}

static void examine_eval(struct invocation *call)
{
    if (phrase_text(call->rest, 1)[0] == '-')
        walk_doubt(call->walk, "eval with an option");
    if (call->rest.count == 2 && prints_environment(&call->rest.words[1]))
        walk_doubt_mildly(call->walk, BUILT_SCRIPT);
    else
        walk_script(call, phrase_from(call->rest, 1), true);
}

static void examine_trap(struct invocation *call)
{
    size_t action = 1 + (strcmp(phrase_text(call->rest, 1), "--") == 0);
    if (action >= call->rest.count || word_listed(" - -l -p ", phrase_text(call->rest, action)))
        return;
    call->walk->defers = true;
    call->there = NULL;
    walk_script(call, one_word(call->rest, action), true);
}

static void examine_watch(struct invocation *call)
{
    static const struct wrapper watch = {
        "watch", " -b -c -d -e -g -t ", " -n --interval ", 0, false, false};
    size_t end = wrapper_options_end(&watch, call->rest);
    if (end == 0)
        walk_doubt(call->walk, "watch with these options");
    else
        walk_script(call, phrase_from(call->rest, end), false);
}

static void examine_flock(struct invocation *call)
{
    static const struct wrapper flock = {"flock", " -e -n -o -s -u -x --nonblock ",
                                         " -E -w --timeout ", .operands = 1};
    size_t end = wrapper_options_end(&flock, call->rest);
    if (end == 0)
        walk_doubt(call->walk, "flock with these options");
    else if (word_listed(" -c --command ", phrase_text(call->rest, end)))
        walk_script(call, phrase_from(call->rest, end + 1), false);
    else
        invocation_start(call, phrase_from(call->rest, end), false);
}

/* Starts `words` with `value` in place of `marker`, and then `last` if that is not NULL. */
static void start_filled(const struct invocation *call, struct phrase words, const char *marker,
                         const struct word *value, const struct word *last)
{
    CLEANUP(strings_done) struct strings texts = {0};
    struct word *filled = xcalloc(words.count + 1, sizeof(*filled));
    for (size_t i = 0; i < words.count; i++) {
        filled[i] = words.words[i];
        const char *found = marker ? strstr(filled[i].text, marker) : NULL;
        if (marker && !found && !word_is_literal(&filled[i]) && strpbrk(filled[i].text, marker))
            walk_doubt(call->walk, "an expansion that could complete a placeholder");
        if (!found)
            continue;
        const char *after = found + strlen(marker);
        bool splits = strchr(after, HOLE_WORDS);
        strings_adopt(&texts,
                      xasprintf("%.*s%s%s", (int)(found - filled[i].text), filled[i].text,
                                value->text, splits || !strstr(after, marker) ? after : ""));
        filled[i].text = texts.items[texts.count - 1];
        filled[i].repeats |= value->repeats;
        filled[i].numeric = false;
    }
    if (last)
        filled[words.count] = *last;
    invocation_start(call, (struct phrase){filled, words.count + (last != NULL)}, false);
    free(filled);
}

/* The index of its program, if its other options are grouped, or hold an expansion. Else 0. */
static size_t guess_xargs_program(struct phrase words)
{
    size_t index = 1;
    for (const char *option; *(option = phrase_text(words, index)) == '-'; index++) {
        const char *letter = option + 1 + strspn(option + 1, "0oprtx");
        if (*letter && !strchr("ILPadins", *letter))
            return 0;
        if ((*letter == 'i' && option[2]) || (*letter == 'I' && letter != option + 1))
            return 0;
        index += *letter && *letter != 'i' && !letter[1];
    }
    return index <= words.count ? index : 0;
}

static void examine_xargs(struct invocation *call)
{
    static const struct wrapper xargs = {
        "xargs", " -0 -r -t -x -0r -r0 --null --no-run-if-empty --verbose ",
        " -I -L -P -a -d -n -s --delimiter --max-args --max-procs ", .operands = 0};
    size_t end = wrapper_options_end(&xargs, call->rest);
    if (end == 0) {
        walk_doubt_mildly(call->walk, "xargs with these options");
        end = guess_xargs_program(call->rest);
    }
    const char *marker = NULL;
    bool batches = false;
    for (size_t i = 1; i < end; i++) {
        const char *option = call->rest.words[i].text;
        if (text_starts_with(option, "-I"))
            marker = option[2] ? option + 2 : phrase_text(call->rest, i + 1);
        if (strcmp(option, "-i") == 0)
            marker = "{}";
        batches |= text_starts_with(option, "-L") || text_starts_with(option, "-n") ||
                   text_starts_with(option, "--max-args");
        i += word_listed(xargs.valued, option);
    }
    if (end == 0 || (marker && (!marker[0] || strlen(marker) > SYNTAX_MAX_MARKER_BYTES ||
                                strpbrk(marker, HOLES)))) {
        walk_doubt(call->walk, "xargs with these options");
        return;
    }
    char one[] = {HOLE_TEXT, '\0'};
    char many[] = {HOLE_WORDS, '\0'};
    char source[] = "...";
    struct word input = {.text = many, .source = source};
    if (end < call->rest.count)
        start_filled(call, phrase_from(call->rest, end), marker, &(struct word){.text = one},
                     marker && !batches ? NULL : &input);
}

static void start_found(const struct invocation *call, size_t first)
{
    struct phrase words = phrase_from(call->rest, first);
    size_t end = 0;
    while (end < words.count && strcmp(phrase_text(words, end), ";") != 0 &&
           (end == 0 || strcmp(phrase_text(words, end), "+") != 0 ||
            strcmp(phrase_text(words, end - 1), "{}") != 0))
        end++;
    /* Every path that it finds starts with where it looked, which is most often ".". */
    bool from_dot =
        strcmp(phrase_text(call->rest, 1), ".") == 0 && phrase_text(call->rest, 2)[0] == '-';
    char path[] = {'.', HOLE_TEXT, '\0'};
    struct word found = {.text = path + !from_dot, .repeats = phrase_text(words, end)[0] == '+'};
    start_filled(call, (struct phrase){words.words, end}, "{}", &found, NULL);
}

static void examine_find(struct invocation *call)
{
    static const char *const actions[] = {"-exec", "-execdir", "-ok", "-okdir"};
    for (size_t i = 1; i < call->rest.count; i++) {
        const struct word *word = &call->rest.words[i];
        bool may_run = false;
        for (size_t j = 0; j < COUNT(actions); j++)
            may_run |= word_may_be(word, actions[j]);
        if (!may_run || !walk_spend(call->walk, call->rest.count))
            continue;
        /* One unknown word is harmless where no program can follow it. */
        if (word_is_literal(word))
            start_found(call, i + 1);
        else if (!word_is_single(word) || !strchr("-", phrase_text(call->rest, i + 1)[0]))
            walk_doubt_mildly(call->walk, "an expansion that find could take for -exec");
    }
}

static void examine_unreadable(struct invocation *call)
{
    walk_doubt(call->walk, "a program that builds its own commands, such as su or parallel");
}

static const struct launcher {
    const char *names;
    void (*examine)(struct invocation *call);
} launchers[] = {
    {" ash bash csh dash fish ksh mksh rbash sh tcsh zsh ", examine_shell},
    {" . source ", examine_source},
    {" eval ", examine_eval},
    {" trap ", examine_trap},
    {" watch ", examine_watch},
    {" flock ", examine_flock},
    {" xargs ", examine_xargs},
    {" find ", examine_find},
    {" git ", git_examine},
    {" parallel runuser script sg su ", examine_unreadable},
};

static const struct launcher *launcher_named(const char *name)
{
    const char *listed = text_starts_with(name, "git-") ? "git" : name;
    for (size_t i = 0; i < COUNT(launchers); i++)
        if (word_listed(launchers[i].names, listed))
            return &launchers[i];
    return NULL;
}

bool launcher_is_known(const char *name)
{
    return launcher_named(name);
}

bool launcher_is_unreadable(const char *name)
{
    return launcher_named(name) && launcher_named(name)->examine == examine_unreadable;
}

void launcher_examine(struct invocation *call)
{
    launcher_named(call->name)->examine(call);
}
