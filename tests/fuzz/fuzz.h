/*
 * What the fuzz targets share. A target is a file that defines `parsers`. The first byte of an
 * input is the letter of one of them, and NULs divide the rest into fields.
 */
#pragma once

#include <stdlib.h>

#include "base/alloc.h"
#include "base/json.h"

#define INPUT_FIELDS 4

struct input {
    struct span bytes;                /* all after the letter; ASan guards the byte that follows */
    const char *fields[INPUT_FIELDS]; /* "" for one that is missing */
};

struct parser {
    char letter;
    void (*run)(const struct input *input);
};

/* Ends in a zero row. */
extern const struct parser parsers[];

/* Makes a finding of the input unless the property holds. */
#define HOLDS(property) ((property) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #property))
_Noreturn void fuzz_fail(const char *file, int line, const char *property);

/* Whether a call gave 0. Else it must have named a cause in `err`, which this empties again. */
bool accepted(int result, struct error *err);

bool same_bytes(struct span one, struct span other);
bool same_text(const char *one, const char *other);

/* NULL unless `text` is JSON. */
MUST_USE json_t *json_or_null(const char *text);

/* The current directory is the target's own. This makes or replaces a file in it. */
void put_file(const char *path, struct span contents);

/* A socket from which `contents`, as far as a socket holds them, and then the end can be read. */
MUST_USE int socket_holding(struct span contents, int *peer);
