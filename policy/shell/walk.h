/*
 * What the files that turn a syntax tree into a `struct line` share.
 *
 * Before a sandbox, a line that is not understood meets only the asks and denies that it can reach.
 * It reaches them all if its program or script is not in the text ($CMD, eval "$x", a pipe into sh,
 * env -S, su, parallel, a git alias), or if it is malformed or past a limit, and then its redirects
 * are not judged. It reaches only the commands that it spells out, with the values that it gives,
 * if it loads a known tool's settings, has the shell evaluate a value, is read differently by dash,
 * bash and zsh, changes what later words mean, or has an expansion in a program's name or a script.
 * Quoted text is spelled out too, and a here-document is not.
 *
 * After a cd to an unknown place or in a loop, relative redirects are unknown paths. So are
 * /dev/stdout and /dev/stderr in a line with >&0 or >&3.
 */
#pragma once

#include "policy/shell/line.h"
#include "policy/shell/syntax.h"

/* In a list of the directories that the shell may be in, this stands for any. */
#define ANY_DIRECTORY ""

#define SCRIPT_FROM_STREAM "a shell that reads its script from a stream or an expansion"
#define BUILT_SCRIPT "a script that is built by an expansion"
#define WRAPPED_EXPANSION "an expansion where a wrapper may look for its program"
#define UNNAMED_PROGRAM "a program that is named by an expansion"

/* How far what is not understood in a line could reach, if a sandbox holds the rest. */
enum reach {
    REACH_NOTHING,
    REACH_FILE,     /* it sources a file, which is as opaque as any script's */
    REACH_MENTIONS, /* the commands that its text spells out, wherever they stand */
    REACH_ANYTHING,
};

/* One for the whole line, with the scripts inside it. */
struct shell_walk {
    struct line *line;
    const char *home;
    size_t depth;      /* of scripts and of commands that other commands start */
    size_t spent;      /* bytes of work, against a limit */
    const char *doubt; /* the first of those that reach furthest */
    enum reach reach;
    struct buf text;     /* its scripts, without their here-documents */
    size_t last_written; /* the last command that is not another spelling of one */
    bool feeds_input;
    bool runs_input; /* a shell in it reads commands from its input */
    bool diverts_output;
    bool reopens_output; /* it writes to /dev/stdout or the like */

    /* Variables: read as arithmetic, given a number, and given anything else. */
    struct strings evaluated;
    struct strings numeric;
    struct strings textual;
    struct strings values;        /* NAME=VALUE, with holes */
    struct strings run_variables; /* those whose values were taken for commands */

    bool in_loop;
    bool moves;  /* it changes directory somewhere */
    bool defers; /* it has a function or a trap, which runs in whichever directory is current */
    bool lost;   /* no relative path in it can be placed */
};

/* Borrowed words: a program and its arguments, perhaps behind assignments and wrappers. */
struct phrase {
    const struct word *words;
    size_t count;
};

/* One simple command while it is being examined. */
struct invocation {
    struct shell_walk *walk;
    struct phrase whole;
    struct phrase rest;         /* from the real program on */
    const char *name;           /* of that program, without its path */
    const struct strings *here; /* the directories that it may start in */
    struct strings *there;      /* those that it leaves the shell in, if it moves; may be NULL */
    const char *input;          /* the here-document that it reads, if that is all text; or NULL */
    bool plain;                 /* all that stands before the program is harmless */
    bool implied;
    bool guessed; /* it may be no command at all, but a wrapper's argument */
    size_t index; /* in the line's commands */
};

/* line.c */
void walk_note_doubt(struct shell_walk *walk, enum reach reach, const char *doubt);

static inline void walk_doubt(struct shell_walk *walk, const char *doubt)
{
    walk_note_doubt(walk, REACH_ANYTHING, doubt);
}

static inline void walk_doubt_mildly(struct shell_walk *walk, const char *doubt)
{
    walk_note_doubt(walk, REACH_MENTIONS, doubt);
}

void walk_done(struct shell_walk *walk);

/* Counts `bytes` of work. False, with a doubt, once there has been too much. */
MUST_USE bool walk_spend(struct shell_walk *walk, size_t bytes);

/* A script that `call` runs, made of these words. With `in_place`, in the shell's own process. */
void walk_script(const struct invocation *call, struct phrase words, bool in_place);

/* The same for one text, which runs later or elsewhere. */
void walk_later(const struct invocation *call, const char *script);

/* Notes that the shell changes to `target`, or to anywhere if that is NULL. */
void walk_move(const struct invocation *call, const struct word *target);

/* invocation.c: the caller sets `walk`, `whole`, `here`, and perhaps `there` and the last flags. */
void invocation_examine(struct invocation call, size_t assignment_count);

/* Another command that `call` starts. With `implied` it needs no allow of its own. */
void invocation_start(const struct invocation *call, struct phrase words, bool implied);

/* Other words for the same command: asks and denies see them and, if `allows`, so do allows. */
void invocation_respell(const struct invocation *call, struct phrase words, bool allows);

struct phrase phrase_from(struct phrase phrase, size_t first);

/* As it was written. The caller owns the text. */
MUST_USE char *phrase_show(struct phrase phrase);

/* The text of a word, or "" past the end. */
const char *phrase_text(struct phrase phrase, size_t index);

/* wrappers.c */
struct wrapper {
    const char *name;
    const char *flags;  /* its options that take no value, as for word_listed */
    const char *valued; /* those that take one */
    size_t operands;    /* between the options and the program */
    bool harmless;      /* the program can do nothing that it could not do without it */
    bool assigns;       /* NAME=VALUE may stand before the program */
};

const struct wrapper *wrapper_named(const char *name);

/* Steps call->rest over the wrapper and its options. False if it leads to no certain program. */
MUST_USE bool wrapper_skip(const struct wrapper *wrapper, struct invocation *call);

/* Whether it is a wrapper that runs nothing this time, as in `command -v make`. */
bool wrapper_only_looks(struct phrase words);

/* The index of the first word after its options, or 0 if one is not understood. */
size_t wrapper_options_end(const struct wrapper *wrapper, struct phrase words);

/* launchers.c: programs that run a script or a command among their arguments. */
bool launcher_is_known(const char *name);
void launcher_examine(struct invocation *call);

/* Whether it builds commands of its own, whatever its arguments are. */
bool launcher_is_unreadable(const char *name);

/* builtins.c */
bool builtin_is_unreadable(const char *name);
void builtin_examine(struct invocation *call);

/* variables.c: notes NAME=VALUE. True if it changes nothing of what a program would do. */
bool variable_assign(const struct invocation *call, const struct word *assignment, bool exported);

/* Whether a shell sets or obeys it, or programs do once it is in their environment. */
bool variable_is_special(const char *name);

/* values.c */
void value_note(struct shell_walk *walk, const char *name, const char *value);

/* What the line has given the variable that is the whole word. False if that is not known. */
MUST_USE bool values_of(struct shell_walk *walk, const struct word *word, struct strings *out);

/* Examines what `call` may be, where an expansion names its program. */
void values_find_program(const struct invocation *call);

/* Shows asks and denies the options that the line has put into the variables of `call`. */
void values_fill_options(const struct invocation *call);

/* mentions.c: sets out->mentions. `text` ends in a newline. False if there are too many. */
MUST_USE bool mentions_find(const char *text, const char *home, struct command *out);

/* git.c */
void git_examine(struct invocation *call);
