/*
 * A shell line as a tree. The grammar is what dash, bash and zsh read alike, with a few extensions
 * that are harmless where they are unknown. Most of bash's other syntax is read with a mild doubt,
 * and the rest is refused. No I/O; linear time.
 */
#pragma once

#include "base/strings.h"

#define SYNTAX_MAX_DEPTH 40
#define SYNTAX_MAX_NODES 4096
#define SYNTAX_MAX_MARKER_BYTES 256 /* of a here-document, or of xargs -I */

/* In a word's text, these stand for what only the running shell knows. No pattern holds them. */
#define HOLE_TEXT '\x1d'  /* any text inside one word */
#define HOLE_WORDS '\x1e' /* any text, split into any number of words */
#define HOLES "\x1d\x1e"

/* Bytes from here up to the space are never literal. In a line, each reads as HOLE_TEXT. */
#define FIRST_MARK '\x1c'

struct word {
    char *text;      /* without its quotes */
    char *source;    /* as it was written */
    char *variable;  /* the name, if the word is just $name */
    size_t name_len; /* of NAME, if it was written as NAME=VALUE or NAME+=VALUE */
    bool repeats;    /* a glob, braces or $!: any number of words, each like `text` */
    bool from_home;  /* its leading "~" is the home */
    bool numeric;    /* it, or its VALUE, is made of digits and arithmetic alone */
    bool is_pipe;    /* <(...) or >(...) */
};

struct words {
    struct word *items;
    size_t count;
};

/* Here-documents and copies of descriptors name no file, and are not listed. */
struct redirect {
    bool writes;
    struct word target;
};

enum node_kind {
    NODE_LIST,     /* any of the children may run, in order */
    NODE_SUBSHELL, /* the same in a process of their own */
    NODE_LOOP,     /* the same, again and again */
    NODE_FUNCTION, /* the same, at some later time */
    NODE_COMMAND,  /* the children are its substitutions */
};

struct node {
    enum node_kind kind;
    bool after_success; /* it runs only if the sibling before it ran and succeeded */
    struct node **children;
    size_t child_count;
    struct words assignments; /* also those that `for` and ${a:=b} make */
    struct words words;
    struct redirect *redirects;
    size_t redirect_count;
    size_t input_count;    /* of its redirects of any input */
    char *input;           /* the text of a here-document on standard input that expands nothing */
    char *variable;        /* of a `for` */
    struct strings values; /* that the `for` gives it */
};

/* The zero value is empty. */
struct syntax_tree {
    struct node root;
    size_t node_count;
    struct strings numbers; /* variables that arithmetic reads, and so runs as code */
    bool feeds_input;       /* it has a pipe or redirects some input */
    bool diverts_output;    /* it copies a descriptor that may be open only for reading */
    const char *doubt;      /* what could not be read; static text */
    const char *mild_doubt; /* what was read as bash reads it, or may evaluate a value */
    struct span line;
    struct span *bodies; /* of the here-documents in `line`, in order */
    size_t body_count;
};

/* False if the line cannot be read. Either way the caller passes *out to syntax_tree_done. */
MUST_USE bool syntax_parse(const char *line, struct syntax_tree *out);
void syntax_tree_done(struct syntax_tree *tree);

/* A word that no shell reads. The caller passes it to word_done. */
MUST_USE struct word word_literal(const char *text);
bool word_is_literal(const struct word *word);

/* Whether all of it is numeric, and not just the VALUE of NAME=VALUE. */
bool word_is_number(const struct word *word);

/* Whether it is always one word. */
bool word_is_single(const struct word *word);

/* Whether the word, or one that it is split into, could start with `prefix`. */
bool word_may_start(const struct word *word, const char *prefix);

/* Whether it, or one that it is split into, could be `text`. */
bool word_may_be(const struct word *word, const char *text);

/* Whether `text` is one of the words of `list`, which has a space on either side of each. */
bool word_listed(const char *list, const char *text);

void word_done(struct word *word);
void words_done(struct words *words);
