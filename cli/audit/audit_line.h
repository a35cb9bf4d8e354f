/* An audit record as one line for a person. */
#pragma once

#include "base/json.h"

void audit_line_print(const json_t *record);
