/* What a tool call would do, whichever agent made it. No I/O. */
#pragma once

#include "base/json.h"

#define NEEDS_MAX 4096
#define NEEDS_PATH_MAX_BYTES 4096

enum need_kind {
    NEED_EXEC,
    NEED_READ,
    NEED_WRITE,
    NEED_SEARCH, /* reads the files below a path */
    NEED_NET,
    NEED_TOOL,
    NEED_DELEGATE,
};

struct need {
    enum need_kind kind;
    char *resource; /* a path may be relative to the call's directory */
};

/* A call with no need at all is the agent's own bookkeeping. */
struct needs {
    struct need *items;
    size_t count;
    bool is_shell; /* the one need is a line for the agent's own shell */
    bool in_background;
    bool is_unknown;   /* the tool is the agent's own, and in no table */
    bool starts_agent; /* which may load the instruction files anew */

    /* Each is borrowed, and may be NULL. */
    const char *directory; /* where the call says that it runs */
    const char *filter;    /* the glob that narrows a search */
    const char *content;   /* all that the file will hold */
    const char *old_text;  /* what an edit replaces */
    const char *new_text;  /* and with what */
    const char *prompt;    /* text that the agent will take as the user's */
    const char *skill;     /* the name of one that it will load */

    struct span filter_field; /* the argument that could narrow a search further; may be empty */
    bool decodes;             /* the agent reads %2e in a path as a dot */
    bool guesses; /* for a relative path that is missing, the tool looks for one that ends so */
    bool may_name_no_file; /* a path may be a URL's, as /v1/users is */
};

/* Whether the call makes the agent load files that it does not name. */
static inline bool needs_load_files(const struct needs *needs)
{
    return needs->prompt || needs->skill || needs->starts_agent;
}

static inline bool need_is_path(const struct need *need)
{
    return need->kind == NEED_READ || need->kind == NEED_WRITE || need->kind == NEED_SEARCH;
}

MUST_USE int needs_add(struct needs *needs, enum need_kind kind, struct span resource,
                       struct error *err);

/* The same, but refuses a path that an agent might trim or expand before it opens it. */
MUST_USE int needs_add_path(struct needs *needs, enum need_kind kind, struct span path,
                            struct error *err);

/* Every file that a patch in Codex's format adds, changes, moves or deletes. */
MUST_USE int needs_add_patch(struct needs *needs, const char *patch, struct error *err);

/* The host and port of a URL. */
MUST_USE int needs_add_url(struct needs *needs, const char *url, struct error *err);

/* The same for each URL in a sentence, which must have one. */
MUST_USE int needs_add_urls(struct needs *needs, const char *text, struct error *err);

void needs_done(struct needs *needs);
