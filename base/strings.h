/* A list of owned strings. The zero value is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buf.h"

/* Once it has an item, `items` ends in NULL, so it serves as an argv or an environment. */
struct strings {
    char **items;
    size_t count;
};

void strings_add(struct strings *list, const char *text);
void strings_add_span(struct strings *list, struct span text);
void strings_add_all(struct strings *list, const struct strings *others);

/* An array of the texts that ends in NULL. */
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Whether such an array holds `text`. */
bool list_contains(const char *const list[], const char *text);

/* Adds each of the texts. */
#define STRINGS_ADD(list, ...) strings_add_each(list, LIST(__VA_ARGS__))
void strings_add_each(struct strings *list, const char *const texts[]);

/* Takes ownership of `text`. */
void strings_adopt(struct strings *list, char *text);

/* Takes the white space off both ends of each item. */
void strings_trim(struct strings *list);

bool strings_contain(const struct strings *list, const char *text);

/* Sorts by bytes and drops duplicates. */
void strings_sort_unique(struct strings *list);

/* A binary search, for a list that strings_sort_unique has sorted. */
bool strings_sorted_contain(const struct strings *list, const char *text);

MUST_USE char *strings_join(const struct strings *list, const char *separator);

void strings_done(struct strings *list);

/* Appends "a, b and 3 more", with at most `most` named. */
void strings_summarize(const struct strings *list, size_t most, struct buf *out);
