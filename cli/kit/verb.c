#include "cli/kit/verb.h"

#include <string.h>

const struct verb *verb_at(const struct verb_section *sections, size_t index)
{
    for (const struct verb_section *section = sections; section->title; section++)
        for (const struct verb *const *verb = section->verbs; *verb; verb++)
            if (index-- == 0)
                return *verb;
    return NULL;
}

const struct verb *verb_named(const struct verb_section *sections, const char *name)
{
    for (size_t i = 0; verb_at(sections, i); i++)
        if (strcmp(verb_at(sections, i)->name, name) == 0)
            return verb_at(sections, i);
    return NULL;
}
