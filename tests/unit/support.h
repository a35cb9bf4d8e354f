/* What the unit tests share: cmocka, a few assertions, and seeded randomness. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "base/json.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Ends the test with the message unless the condition holds. */
#define CHECK(condition, ...)        \
    do {                             \
        if (!(condition)) {          \
            fail_msg(__VA_ARGS__);   \
            __builtin_unreachable(); \
        }                            \
    } while (0)

/* Both speak of a local `struct error err`. */
#define SUCCEEDS(call) CHECK((call) == 0, "%s", err.message)
#define FAILS(call, expected_code, words)                                                        \
    do {                                                                                         \
        CHECK((call) < 0, "succeeded, where \"%s\" was expected", words);                        \
        CHECK(err.code == (expected_code) && strstr(err.message, words),                         \
              "%s \"%s\", where %s \"%s\" was expected", error_code_name(err.code), err.message, \
              error_code_name(expected_code), words);                                            \
    } while (0)

/* Compares the text and frees it. Either may be NULL. */
void expect_text(char *owned, const char *expected);

/* The pieces between commas; none for NULL. */
MUST_USE struct strings list_of(const char *text);

/* JSON written with ' for ". */
MUST_USE json_t *json_of(const char *text);

/* `piece`, `count` times. */
MUST_USE char *repeated(const char *piece, size_t count);

/* A group's setup and teardown: its tests run in a new directory, which is then removed. */
int scratch_enter(void **state);
int scratch_leave(void **state);

struct dice {
    uint64_t state;
};

/* The seed is fixed unless $WRIT_TEST_SEED gives one. */
struct dice dice_new(void);

/* From 0 up to, and not including, `sides`. */
size_t dice_roll(struct dice *dice, size_t sides);

#define PICK(dice, array) ((array)[dice_roll(dice, COUNT(array))])
