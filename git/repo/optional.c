#include "git/repo/optional.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

bool optional_equal(const char *left, const char *right)
{
    return left && right ? strcmp(left, right) == 0 : left == right;
}

void optional_set(char **slot, const char *value)
{
    char *copy = xstrdup_optional(value);
    free(*slot);
    *slot = copy;
}
