/* A first writ.json, from the lock files and build files at the root of a checkout. */
#pragma once

#include "base/json.h"

/*
 * The caller owns *out. Appends to *notes what the user should know of it. Nothing in the checkout
 * is run, and no link in it is followed. ERR_USAGE if no tool is recognised.
 */
MUST_USE int draft_make(const char *checkout, json_t **out, struct strings *notes,
                        struct error *err);
