/* The Unicode forms in which one name may be stored. */
#pragma once

#include "base/strings.h"

bool unicode_is_ascii(const char *text);

/* The text in NFC, or as it is if it is not UTF-8. The caller owns it. */
MUST_USE char *unicode_compose(const char *text);

/* Each character in NFKC, where a full-width dot is a dot. Other bytes stay as they are. */
MUST_USE char *unicode_fold_compatible(const char *text);

/*
 * Appends the text, and then its other spellings in NFC and NFD. A directory and a file in it may
 * come from different systems, so each piece between slashes has its own form. If that makes more
 * than UNICODE_MAX_SPELLINGS, the last pieces share one.
 */
void unicode_add_spellings(const char *text, struct strings *out);

#define UNICODE_MAX_SPELLINGS 64
