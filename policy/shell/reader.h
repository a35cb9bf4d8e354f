/* What the files of the parser share. Each function that reads is false once there is a doubt. */
#pragma once

#include "policy/pattern/name.h"
#include "policy/shell/syntax.h"

#define DIGITS "0123456789"
#define WORD_ENDS " \t\n;&|<>()"

/* A here-document whose body starts after the next newline. */
struct heredoc {
    char *delimiter;
    bool expands;
    bool strips_tabs;
    bool is_input; /* of the command, and not another descriptor */
    struct syntax_node *owner;
};

/* One for the line, and one for each substitution in it. */
struct shell_reader {
    const char *next;
    struct syntax_tree *tree;
    size_t depth;
    bool in_substitution;
    bool outer_heredoc_waits;
    struct heredoc *heredocs;
    size_t heredoc_count;
};

/* A word while it is being read. */
struct sketch {
    struct syntax_node *owner; /* takes its substitutions */
    struct buf text;
    bool quoted;   /* the reader is inside double quotes or a here-document */
    bool has_text; /* something in it is not a number */
};

/* Notes the first doubt. Always false. */
bool reader_doubt(struct shell_reader *reader, const char *doubt);

/* The same for what bash's reading is known of, so that reading can go on. Always true. */
bool reader_doubt_mildly(struct shell_reader *reader, const char *doubt);

/* Steps over `text` if it comes next. */
bool reader_take(struct shell_reader *reader, const char *text);

/* Steps over blanks, continued lines and a comment. */
void reader_skip_blanks(struct shell_reader *reader);

bool reader_at_word(const struct shell_reader *reader);

/* The length of the variable's name that starts `text`, or 0. */
size_t reader_name_length(const char *text);

/* One level deeper, unless that is too deep. The caller steps back with `depth--`. */
MUST_USE bool reader_descend(struct shell_reader *reader);

/* A reader of other text, or of a substitution. It needs reader_done. */
MUST_USE struct shell_reader reader_inside(const struct shell_reader *outer, const char *text);
void reader_done(struct shell_reader *reader);

struct syntax_node *reader_add_node(struct shell_reader *reader, struct syntax_node *parent,
                                    enum syntax_node_kind kind);

void sketch_add(struct sketch *sketch, char byte);
void sketch_done(struct sketch *sketch);

/* grammar.c: commands up to `closer`, which is ")" or, for the end of the text, "". */
MUST_USE bool read_subshell(struct shell_reader *reader, struct syntax_node *owner,
                            const char *closer);

/* word.c. *out needs word_done even after a doubt. */
MUST_USE bool read_word(struct shell_reader *reader, struct syntax_node *owner, struct word *out);

/* word.c: one byte, escape, quotation or expansion. */
MUST_USE bool read_piece(struct shell_reader *reader, struct sketch *sketch);

/* expansion.c: what starts with "$" or a backquote. */
MUST_USE bool read_expansion(struct shell_reader *reader, struct sketch *sketch);

/* expansion.c: any arithmetic, with a mild doubt, from inside `open` parentheses to its "))". */
MUST_USE bool read_any_arithmetic(struct shell_reader *reader, struct syntax_node *owner,
                                  size_t open);

/* redirect.c */
bool reader_at_redirect(const struct shell_reader *reader);
MUST_USE bool read_redirect(struct shell_reader *reader, struct syntax_node *owner);
MUST_USE bool read_heredoc_bodies(struct shell_reader *reader);
