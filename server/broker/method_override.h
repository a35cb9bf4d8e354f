/*
 * Many web frameworks let a parameter such as _method=DELETE replace a request's method. Headers
 * that do so are withheld, but a query or a body is passed on whole, so it is searched. No I/O.
 *
 * JSON that is compressed or in UTF-16 is not searched.
 */
#pragma once

#include "base/buf.h"

bool method_override_in_query(struct span query);

/* Whether some server takes a body of this Content-Type, which may be NULL, for a form. */
bool method_override_reads_form(const char *type);

/* In a form, a multipart form or a JSON object. `type` is the Content-Type, or NULL. */
bool method_override_in_body(const char *type, struct span body);
