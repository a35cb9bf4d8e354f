#include "base/suggestion.h"

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/buf.h"

#define NAME_MAX_BYTES 32
#define DISTANCE_MAX 2

/* The edit distance, where swapping two neighbours is one edit. */
static size_t distance_between(const char *one, const char *other)
{
    size_t rows = strlen(one);
    size_t columns = strlen(other);
    if (rows > NAME_MAX_BYTES || columns > NAME_MAX_BYTES)
        return SIZE_MAX;

    size_t cost[NAME_MAX_BYTES + 1][NAME_MAX_BYTES + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0)
                best = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
                           cost[i - 1][j - 1] + (one[i - 1] != other[j - 1]));
            if (i > 1 && j > 1 && one[i - 1] == other[j - 2] && one[i - 2] == other[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

/* A name of two words is also near to what is near either word: "tokn", "revok". */
static size_t distance_to_name(const char *typed, const char *name)
{
    size_t best = distance_between(typed, name);
    struct span rest = span_of(name);
    for (struct span word; span_next(&rest, ' ', &word);) {
        CLEANUP(string_free) char *text = span_dup(word);
        size_t distance = distance_between(typed, text);
        best = MIN(best, distance);
    }
    return best;
}

void suggestion_consider(struct suggestion *suggestion, const char *name)
{
    size_t len = strlen(suggestion->typed);
    size_t distance = distance_to_name(suggestion->typed, name);
    if (distance > DISTANCE_MAX || 2 * distance >= len) {
        if (len < 4 || !strstr(name, suggestion->typed))
            return;
        distance = DISTANCE_MAX + 1;
    }
    if (!suggestion->nearest || distance < suggestion->distance) {
        suggestion->nearest = name;
        suggestion->distance = distance;
    }
}

void suggestion_format(const struct suggestion *suggestion, const char *noun, struct error *err)
{
    error_format(err, ERR_USAGE, "unknown %s \"%.40s\"", noun, suggestion->typed);
    if (suggestion->nearest)
        error_format(err, ERR_USAGE, "%s; did you mean \"%s\"?", err->message, suggestion->nearest);
}
