/*
 * The warden's part in files. It opens, makes, renames and removes what is allowed beside a deny,
 * where the command's own rules give nothing. And it makes every change of mode, owner or time,
 * since Landlock does not see those.
 */
#pragma once

#include "executor/backends/landlock/call.h"

/* The system calls for files_handle, by index. Past the last it gives -1. */
int files_call_number(size_t index);

int files_handle(const struct call *call);
