/*
 * The text that a search of the audit log looks for. It is found within one value, as people read
 * that: a list as its words with spaces between, and an action with its resource as
 * ACTION:RESOURCE. A "*" is any text. Quotes and the case of ASCII letters make no difference.
 */
#pragma once

#include "base/json.h"

struct phrase;

MUST_USE struct phrase *phrase_new(const char *text);
void phrase_free(struct phrase **phrase);

bool phrase_in_text(const struct phrase *phrase, const char *text);

/* Looks at every name and value in the JSON `document`. Most are ruled out without parsing. */
bool phrase_in_json(const struct phrase *phrase, const char *document);
