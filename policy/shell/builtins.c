/*
 * The shell's own commands: those that need no allow, and those that change what later ones mean.
 */
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/name.h"
#include "policy/shell/walk.h"

#define EVALUATES "an argument that the shell evaluates, which can run a command"

#define SPLIT_TEST "a [[...]] that shells read differently; use two tests"
#define CHANGES_MEANING "a builtin that changes what commands mean, such as alias or shopt"

/* Reserved words are here because in this place they are not what they seem. */
static const char run_anything[] =
    " autoload coproc disable emulate enable fc foreach function functions r repeat sched select "
    "setopt unsetopt zle zmodload if then elif else fi for while until do done case esac ";

/* They assign or set something, and run at most what the line spells out. */
static const char unreadable[] =
    " alias bind compgen complete float getln getopts hash integer let mapfile print readarray "
    "shopt vared zformat zparseopts zregexparse zstyle ";

static void require_number(const struct invocation *call, const struct word *word)
{
    if (word->variable)
        strings_add(&call->walk->evaluated, word->variable);
    else if (!word_is_number(word) && word->text[strspn(word->text, "0123456789.-")])
        walk_doubt_mildly(call->walk, EVALUATES);
}

static void examine_free(struct invocation *call)
{
    call->implied = true;
}

/* zsh reads a status or a count as arithmetic. */
static void examine_counted(struct invocation *call)
{
    for (size_t i = 1; i < call->rest.count; i++)
        require_number(call, &call->rest.words[i]);
    call->implied = true;
}

/* "wait -p" assigns, and "jobs -x" runs its arguments. */
static void examine_jobs(struct invocation *call)
{
    if (strcmp(call->name, "jobs") == 0 && strchr(phrase_text(call->rest, 1), 'x'))
        walk_doubt(call->walk, EVALUATES);
    else if (call->rest.count > 1 && word_may_start(&call->rest.words[1], "-") &&
             (call->rest.count > 2 || !call->rest.words[1].variable) &&
             (call->rest.count > 2 || !word_listed(" -l -n -p ", call->rest.words[1].text)))
        walk_doubt_mildly(call->walk, EVALUATES);
    else if (call->rest.count == 2 &&
             (call->rest.words[1].variable || !word_is_single(&call->rest.words[1])))
        require_number(call, &call->rest.words[1]);
    call->implied = true;
}

static void examine_cd(struct invocation *call)
{
    char tilde[] = "~";
    const struct word home = {.text = tilde, .from_home = true};
    const struct word *target = call->rest.count == 1 ? &home : &call->rest.words[1];
    /* Behind a wrapper it may be a program, which moves nothing. */
    bool certain = strcmp(call->name, "cd") == 0 && call->whole.count == call->rest.count &&
                   call->rest.count <= 2 && !strchr("-+", target->text[0]);
    walk_move(call, certain ? target : NULL);
    call->implied = true;
}

static const char after_operand[] =
    " ] ]] ) && = == != =~ < > -a -o -eq -ne -lt -le -gt -ge -ef -nt -ot ";

/* To dash, what follows "&&" in "[[" is a command. The parser spells "||" and "|" that way too. */
static void check_joined_test(const struct invocation *call, size_t first)
{
    first += strcmp(phrase_text(call->rest, first), "!") == 0;
    const char *text = phrase_text(call->rest, first);
    if (text[0] != '-' && !word_listed(after_operand, text) &&
        !word_listed(after_operand, phrase_text(call->rest, first + 1)))
        walk_doubt(call->walk, SPLIT_TEST);
}

/* zsh reads the operand of "-t" as arithmetic. */
static void check_terminal_test(const struct invocation *call, const struct word *word)
{
    if (!word_listed(after_operand, word[1].text))
        require_number(call, word_is_literal(word) ? word + 1 : word);
}

/* "-v" takes a variable's name, whose subscript is evaluated. So are the numbers in "[[". */
static void examine_test(struct invocation *call)
{
    bool keyword = strcmp(call->name, "[[") == 0;
    for (size_t i = 1; i < call->rest.count; i++) {
        const struct word *word = &call->rest.words[i];
        bool names = keyword ? strcmp(word->text, "-v") == 0 : word_may_be(word, "-v");
        if (names && (!word_is_single(word) || strpbrk(phrase_text(call->rest, i + 1), "[" HOLES)))
            require_number(call, word);
        if (i + 1 < call->rest.count &&
            (keyword ? strcmp(word->text, "-t") == 0 : word_may_be(word, "-t")))
            check_terminal_test(call, word);
        if (keyword && strcmp(word->text, "&&") == 0)
            check_joined_test(call, i + 1);
        if (keyword && word_listed(" -eq -ne -lt -le -gt -ge ", word->text)) {
            require_number(call, word - 1);
            require_number(call, i + 1 < call->rest.count ? word + 1 : word);
        }
    }
    /* What follows an open "[[" was read as commands, but bash reads it as more of the test. */
    if (keyword && strcmp(call->rest.words[call->rest.count - 1].source, "]]") != 0)
        walk_doubt(call->walk, SPLIT_TEST);
    call->implied = true;
}

/* zsh starts a conversion at "\u0025" too. */
static bool escapes_percent(const char *format)
{
    for (const char *escape = format; (escape = strchr(escape, '\\')); escape++) {
        size_t most = escape[1] == 'u' ? 4 : escape[1] == 'U' ? 8 : 0;
        const char *code = most > 0 ? escape + 2 + strspn(escape + 2, "0") : "";
        if (text_starts_with(code, "25") &&
            ((size_t)(code - escape) == most || strspn(code + 2, "0123456789abcdefABCDEF") == 0))
            return true;
    }
    return false;
}

/* Adds "s" for each argument that `format` takes as text, and "d" for each number. */
static bool read_conversions(const char *format, struct buf *kinds)
{
    for (const char *sign = format; (sign = strchr(sign, '%')) && sign[1]; sign++) {
        if (*++sign == '%')
            continue;
        for (; *sign && strchr("0123456789.-+ #'*hjlLtz", *sign); sign++)
            if (*sign == '*')
                buf_add_char(kinds, 'd');
        /* bash's "%(...)T" holds a format for the time. */
        size_t len = *sign == '(' ? strcspn(sign + 1, "()") + 1 : 0;
        if (text_starts_with(sign + len, ")T") && len > 0)
            sign += len + 1;
        if (!*sign || !strchr("sbqcdiouxXeEfFgGT", *sign))
            return false;
        buf_add_char(kinds, strchr("sbqc", *sign) ? 's' : 'd');
    }
    return true;
}

/* As in "0x1f", "1e3" and "'a". */
static bool is_constant(const char *text)
{
    return (text[0] == '\'' && !strchr(text, HOLE_WORDS)) ||
           (strchr("0123456789", text[0]) && !text[strspn(text, NAME_ALNUM ".")]);
}

/* "-v" and "%n" assign, and zsh evaluates the argument of "%d". */
static void examine_printf(struct invocation *call)
{
    size_t first = 1 + (strcmp(phrase_text(call->rest, 1), "--") == 0);
    if (first >= call->rest.count)
        return;
    const struct word *format = &call->rest.words[first];
    bool has_arguments = first + 1 < call->rest.count;
    if (!word_is_single(format) || text_starts_with(format->text, "-v") ||
        (has_arguments && !word_is_literal(format)))
        walk_doubt_mildly(call->walk, EVALUATES);

    CLEANUP(buf_done) struct buf kinds = {0};
    if (escapes_percent(format->text) || !read_conversions(format->text, &kinds))
        walk_doubt_mildly(call->walk, EVALUATES);
    if (kinds.len == 0 || !strchr(kinds.data, 'd'))
        return;
    bool in_step = true;
    for (size_t i = first + 1; i < call->rest.count; i++) {
        const struct word *word = &call->rest.words[i];
        in_step &= word_is_single(word);
        if ((!in_step || kinds.data[(i - first - 1) % kinds.len] == 'd') &&
            !is_constant(word->text))
            require_number(call, word);
    }
}

static void examine_set(struct invocation *call)
{
    call->implied = true;
    for (size_t i = 1; i < call->rest.count; i++) {
        const char *option = call->rest.words[i].text;
        if (strcmp(option, "--") == 0)
            return;
        size_t letters =
            strchr("-+", option[0]) && option[0] ? 1 + strspn(option + 1, "aefmuvxC") : 0;
        call->implied &= !strchr(option, 'a');
        if (letters > 0 && strcmp(option + letters, "o") == 0 &&
            word_listed(" errexit nounset pipefail xtrace ", phrase_text(call->rest, i + 1)))
            i++;
        else if (letters == 0 || option[letters]) /* after "set -k", "git A=1 push" is a push */
            walk_note_doubt(call->walk, strchr(option, 'k') ? REACH_ANYTHING : REACH_MENTIONS,
                            "an option that changes how the shell reads commands");
    }
}

/* A bare name is given a value that the line does not show. */
static bool assign(const struct invocation *call, const struct word *word, bool exported)
{
    if (strchr(word->text, '=')) {
        /* Only after a builtin that is written plainly is the value kept as one word. */
        bool kept_whole =
            word->name_len > 0 && strcmp(call->whole.words[0].source, call->name) == 0;
        if (!kept_whole && !word_is_single(word))
            walk_doubt_mildly(call->walk, EVALUATES);
        return variable_assign(call, word, exported);
    }
    CLEANUP(string_free) char *text = xasprintf("%s=%c", word->text, HOLE_TEXT);
    return variable_assign(call, &(struct word){.text = text}, exported);
}

static void examine_declaration(struct invocation *call)
{
    bool exported = strcmp(call->name, "export") == 0;
    call->implied = call->rest.count > 1;
    for (size_t i = 1; i < call->rest.count; i++) {
        const struct word *word = &call->rest.words[i];
        exported |= strcmp(word->text, "-x") == 0;
        if (!word_listed(" -r -x -v -- ", word->text))
            call->implied &= assign(call, word, exported);
    }
}

static void examine_read(struct invocation *call)
{
    static const struct wrapper options = {"read", " -r -s ", " -d ", .operands = 0};
    size_t end = wrapper_options_end(&options, call->rest);
    if (end == 0)
        walk_doubt_mildly(call->walk, EVALUATES);
    call->implied = true;
    for (size_t i = end; end > 0 && i < call->rest.count; i++)
        call->implied &= assign(call, &call->rest.words[i], false);
    /* "IFS= read" changes IFS for that command alone. */
    call->plain |= call->whole.count == call->rest.count + 1 &&
                   text_starts_with(call->whole.words[0].text, "IFS=");
}

/* What an alias stands for may run with any arguments. */
static void examine_alias(struct invocation *call)
{
    for (size_t i = 1; i < call->rest.count; i++) {
        const char *sign = strchr(phrase_text(call->rest, i), '=');
        if (sign) {
            CLEANUP(string_free) char *script = xconcat(sign + 1, " \"$@\"");
            walk_later(call, script);
        } else if (word_may_start(&call->rest.words[i], "-")) {
            walk_doubt(call->walk, CHANGES_MEANING);
        }
    }
}

/* With a path, it gives a program another name. */
static void examine_hash(struct invocation *call)
{
    for (size_t i = 1; i < call->rest.count; i++)
        if (strpbrk(phrase_text(call->rest, i), "/" HOLES))
            walk_doubt(call->walk, CHANGES_MEANING);
}

/* The value of -C is a script. */
static void examine_callback(struct invocation *call)
{
    for (size_t i = 1; i < call->rest.count; i++)
        if (phrase_text(call->rest, i)[0] == '-' && strchr(phrase_text(call->rest, i), 'C'))
            walk_doubt(call->walk, CHANGES_MEANING);
}

static const struct builtin {
    const char *names;
    void (*examine)(struct invocation *call);
} builtins[] = {
    {" : true false ", examine_free},
    {" break continue exit return shift logout bye ", examine_counted},
    {" wait jobs ", examine_jobs},
    {" cd chdir pushd popd ", examine_cd},
    {" test [ [[ ", examine_test},
    {" printf ", examine_printf},
    {" set ", examine_set},
    {" declare export local readonly typeset unset ", examine_declaration},
    {" read ", examine_read},
    {" alias ", examine_alias},
    {" hash ", examine_hash},
    {" compgen mapfile readarray ", examine_callback},
};

bool builtin_is_unreadable(const char *name)
{
    return word_listed(unreadable, name) || word_listed(run_anything, name);
}

void builtin_examine(struct invocation *call)
{
    if (word_listed(run_anything, call->name) || (call->name[0] && strchr("{!", call->name[0])))
        walk_doubt(call->walk, CHANGES_MEANING);
    else if (word_listed(unreadable, call->name))
        walk_doubt_mildly(call->walk, CHANGES_MEANING);
    for (size_t i = 0; i < COUNT(builtins); i++)
        if (word_listed(builtins[i].names, call->name))
            builtins[i].examine(call);
}
