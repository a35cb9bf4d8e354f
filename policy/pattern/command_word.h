/* One word of a command, of which only the running shell may know some parts. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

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
