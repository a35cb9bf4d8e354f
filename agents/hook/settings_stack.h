/* The settings files that an agent reads when it is started in a directory. */
#pragma once

#include "agents/agent.h"

#define SETTINGS_MAX_BYTES (4 << 20)

/* Absolute, and borrowed. */
struct settings_place {
    const char *project;
    const char *main_checkout;
};

struct settings_file {
    char *path;
    enum settings_scope scope;
    json_t *root; /* NULL if the agent cannot read it */
    char *fault;  /* why not */
};

/* Those that exist. Later ones override earlier ones. The zero value is empty. */
struct settings_stack {
    struct settings_file *files;
    size_t count;
};

/* Appends the paths of those of the files that exist. */
void settings_find(const struct agent *agent, const struct scoped_files *files,
                   const struct settings_place *place, struct strings *out);

/* Appends what `pattern` matches below the literal `directory`. */
void settings_glob(const char *directory, const char *pattern, struct strings *out);

void settings_stack_read(const struct agent *agent, const struct settings_place *place,
                         struct settings_stack *out);

/* Reads one more. */
void settings_stack_add(const struct agent *agent, const char *path, enum settings_scope scope,
                        struct settings_stack *settings);

/* The user's own file, which may not exist. */
MUST_USE int settings_find_users(const struct agent *agent, char **out, struct error *err);

/* The value at a key such as "sandbox.enabled", or NULL. The dots may also be part of one name. */
const json_t *settings_value(const struct settings_file *file, const char *key);

/* The last file that has the key, or NULL. */
const struct settings_file *settings_deciding(const struct settings_stack *settings,
                                              const char *key);

void settings_stack_done(struct settings_stack *settings);
