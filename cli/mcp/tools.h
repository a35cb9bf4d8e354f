/* The tools that a model gets. Each acts with the server's one token, or a child of it. */
#pragma once

#include "cli/kit/session.h"

enum tool_kind {
    TOOL_PLAIN,
    TOOL_RUN,  /* its output is kept, and its call may return before it has ended */
    TOOL_WAIT, /* these two take up a TOOL_RUN, and have no `call` */
    TOOL_STOP,
};

enum field_type { FIELD_TEXT, FIELD_LIST, FIELD_NUMBER, FIELD_SWITCH };

struct mcp_field {
    const char *name;
    enum field_type type;
    enum presence presence;
    const char *description;
};

struct mcp_tool {
    const char *name;
    const char *description;
    const struct mcp_field *fields; /* ends in a row without a name */

    /* Runs in a process of its own, with checked input that it may change. *out is an object. */
    int (*call)(struct session *session, json_t *input, json_t **out, struct error *err);
    enum tool_kind kind;
    bool only_looks;
};

/* Ends in a row without a name. */
extern const struct mcp_tool mcp_tools[];

/* NULL if there is none. */
const struct mcp_tool *mcp_tool_find(const char *name);

/* The result of tools/list. */
MUST_USE json_t *mcp_tools_describe(void);

/* Fails with ERR_USAGE unless `input` is an object with the tool's fields and no others. */
MUST_USE int mcp_tool_check(const struct mcp_tool *tool, json_t *input, struct error *err);
