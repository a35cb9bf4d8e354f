/* The command's variables, as lists of NAME=VALUE. */
#pragma once

#include "base/strings.h"

/* An image's variables, which this process has, lie under the run's. Its PATH comes first. */
void variables_add_image(struct strings *variables);

/* Appends `base` with each of `changes` made. A change that is only a name takes that away. */
void variables_change(const struct strings *base, const struct strings *changes,
                      struct strings *out);
