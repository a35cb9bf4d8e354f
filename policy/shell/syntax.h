/*
 * A shell line as a tree. The grammar is what dash, bash and zsh read alike, with a few extensions
 * that are harmless where they are unknown. Most of bash's other syntax is read with a mild doubt,
 * and the rest is refused. No I/O; linear time.
 */
#pragma once

#include "base/strings.h"
#include "policy/pattern/command_word.h"

#define SYNTAX_MAX_DEPTH 40
#define SYNTAX_MAX_NODES 4096
#define SYNTAX_MAX_MARKER_BYTES 256 /* of a here-document, or of xargs -I */

/* Here-documents and copies of descriptors name no file, and are not listed. */
struct redirect {
    bool writes;
    struct word target;
};

enum syntax_node_kind {
    NODE_LIST,     /* any of the children may run, in order */
    NODE_SUBSHELL, /* the same in a process of their own */
    NODE_LOOP,     /* the same, again and again */
    NODE_FUNCTION, /* the same, at some later time */
    NODE_COMMAND,  /* the children are its substitutions */
};

struct syntax_node {
    enum syntax_node_kind kind;
    bool after_success; /* it runs only if the sibling before it ran and succeeded */
    struct syntax_node **children;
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
    struct syntax_node root;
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
