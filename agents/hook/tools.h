/* An agent's tools, and where a call of each says what it would touch. */
#pragma once

#include "agents/hook/needs.h"

struct agent;

enum tool_shape {
    SHAPE_BOOKKEEPING,
    SHAPE_SHELL,
    SHAPE_BACKGROUND_SHELL,
    SHAPE_READ,
    SHAPE_READ_MANY,
    SHAPE_WRITE,
    SHAPE_WRITE_WHOLE, /* the file becomes the call's "content" */
    SHAPE_LOOSE_WRITE,
    SHAPE_LIST, /* sees names alone */
    SHAPE_SEARCH,
    SHAPE_PATCH,
    SHAPE_URL,
    SHAPE_URLS,     /* a sentence under the field's first name, and one URL under any other */
    SHAPE_SUBAGENT, /* `detail` has the types that need no right, or "*" */
    SHAPE_MESSAGE,  /* to a sub-agent, or to another session */
    SHAPE_SKILL,
    SHAPE_NAMED, /* needs tool:NAME; it may read the file in `subject`, and send `detail` as a
                    prompt */
};

/*
 * Each text is words with a space between them. Of a field's names, the first is the current.
 * A table of tools ends in a row without names.
 */
struct tool {
    enum tool_shape shape;
    const char *names;
    const char *subject; /* the field that has the command, path or URL */
    const char *detail;  /* a command's directory, or a listing's or a search's glob */
};

/* A call that could be read in two ways is an error. *out needs needs_done even then. */
MUST_USE int tools_read_call(const struct agent *agent, const char *name, const json_t *input,
                             struct needs *out, struct error *err);

/* Whether a call of this tool can need a `tool` right of its name. */
bool tools_is_judged_by_name(const struct agent *agent, const char *name);

/* The actor for a type of sub-agent, which may be NULL. */
MUST_USE char *tools_subagent_actor(const struct agent *agent, const char *type);

/*
 * A member's text, or NULL. Unlike json_get_text it takes every character for itself, as the agent
 * will.
 */
const char *agent_text(const json_t *object, const char *key);
