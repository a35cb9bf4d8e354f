/*
 * The text that a search of the audit log looks for. It is found within one value, as people read
 * that: a list as its words with spaces between, and an action with its resource as
 * ACTION:RESOURCE. A "*" is any text. Quotes and the case of ASCII letters make no difference.
 */
#pragma once

#include "base/json.h"

struct search_text;

MUST_USE struct search_text *search_text_new(const char *text);
void search_text_free(struct search_text **search_text);

bool search_text_in_text(const struct search_text *search_text, const char *text);

/* Looks at every name and value in the JSON `document`. Most are ruled out without parsing. */
bool search_text_in_json(const struct search_text *search_text, const char *document);
