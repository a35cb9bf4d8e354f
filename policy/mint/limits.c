#include "policy/mint/limits.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MEMORY_MIN_BYTES (4 << 20)
#define MEMORY_MAX_BYTES 0x1p50
#define PIDS_MAX 4000000
#define CPU_MIN 0.01
#define CPU_MAX 4096

/* What "", "B", "M", "MB" or "MiB" stands for, in either case. 0 if it is no unit. */
static double unit_bytes(const char *unit)
{
    static const char prefixes[] = "KMGT";
    const char *prefix = unit[0] ? strchr(prefixes, toupper((unsigned char)unit[0])) : NULL;
    const char *rest = unit + (prefix != NULL);
    if (rest[0] && strcasecmp(rest, "B") != 0 && !(prefix && strcasecmp(rest, "iB") == 0))
        return 0;
    return prefix ? (double)(INT64_C(1) << (10 * (prefix - prefixes + 1))) : 1;
}

/* A number, or digits in a string. 0 for anything else. */
static double quantity(const json_t *value, bool takes_unit)
{
    const char *text = json_string_value(value);
    if (!text)
        return json_number_value(value);
    char *unit = NULL;
    double number = strtod(text, &unit);
    if (unit != text + strspn(text, "0123456789."))
        return 0;
    return takes_unit ? number * unit_bytes(unit + (unit[0] == ' ')) : unit[0] ? 0 : number;
}

int limits_parse_size(const char *text, int64_t *out, struct error *err)
{
    CLEANUP(json_free) json_t *value = json_bytes(text);
    double bytes = quantity(value, true);
    if (!(bytes >= 1 && bytes <= MEMORY_MAX_BYTES))
        return error_set(err, ERR_USAGE, "expected a size such as 512M or 20G");
    *out = (int64_t)bytes;
    return 0;
}

static bool is_given(const json_t *value)
{
    return value && !json_is_null(value);
}

int limits_from_json(const json_t *object, struct limits *out, struct error *err)
{
    const json_t *memory = json_object_get(object, "memory");
    double bytes = quantity(memory, true);
    if (is_given(memory) && !(bytes >= MEMORY_MIN_BYTES && bytes <= MEMORY_MAX_BYTES))
        return error_set(err, ERR_USAGE,
                         "\"memory\" must be a size from 4M up, such as 512M or 2G");

    const json_t *cpu = json_object_get(object, "cpu");
    double processors = quantity(cpu, false);
    if (is_given(cpu) && !(processors >= CPU_MIN && processors <= CPU_MAX))
        return error_set(err, ERR_USAGE,
                         "\"cpu\" must be a number of processors, such as 0.5 or 2");

    /* Rounded to the nearest, so that what limits_to_json wrote reads back the same. */
    int64_t half_millis = (int64_t)(processors * LIMITS_MILLIS_A_CPU * 2);
    *out = (struct limits){.memory_bytes = (int64_t)bytes, .cpu_millis = (half_millis + 1) / 2};
    return json_get_integer(object, "pids", OPTIONAL, 1, PIDS_MAX, &out->pids, err);
}

json_t *limits_to_json(const struct limits *limits)
{
    json_t *object = json_object();
    if (limits->memory_bytes)
        json_put(object, "memory", json_integer(limits->memory_bytes));
    if (limits->pids)
        json_put(object, "pids", json_integer(limits->pids));
    if (limits->cpu_millis)
        json_put(object, "cpu", json_real((double)limits->cpu_millis / LIMITS_MILLIS_A_CPU));
    return object;
}

bool limits_any(const struct limits *limits)
{
    return limits->memory_bytes || limits->pids || limits->cpu_millis;
}

static void tighten(int64_t *bound, int64_t parents)
{
    if (parents && (!*bound || parents < *bound))
        *bound = parents;
}

void limits_inherit(struct limits *limits, const struct limits *parent)
{
    tighten(&limits->memory_bytes, parent->memory_bytes);
    tighten(&limits->pids, parent->pids);
    tighten(&limits->cpu_millis, parent->cpu_millis);
}
