/* What it takes to run an agent whole, inside a sandbox where only the broker can be reached. */
#pragma once

#include "base/json.h"
#include "base/strings.h"

/* One way to be known to a maker of models: an API key or a subscription. */
struct sign_in {
    const char *secret;       /* its name at the broker */
    const char *title;        /* for people, with an article */
    const char *prefix;       /* how one that is typed in starts, or NULL if none is asked for */
    const char *variable;     /* where the user may have it outside, or NULL */
    const char *url_variable; /* where the user then names another server than the maker's */
    const char *version;      /* what a client adds to the secret's URL, such as /v1 */
    bool expires;             /* the agent outside renews it, and the stored copy follows */
};

extern const struct sign_in sign_in_anthropic;
extern const struct sign_in sign_in_openai;
extern const struct sign_in sign_in_gemini;

/* A sign-in that the agent has saved outside, in a JSON file. Members are named as a.b.c. */
struct saved_sign_in {
    const struct sign_in *sign_in;
    const char *file; /* in the agent's home, or from ~/ */
    const char *member;
    const char *account; /* the member that names the account, which is no secret; or NULL */
};

/* What an agent is set up for. All is borrowed. */
struct agent_link {
    const struct strings *secrets; /* those that the token names */
    const char *token;
    const char *broker; /* the URL to which a secret's name is added */

    /* Only `writ agent` knows these. Otherwise they are NULL. */
    const char *root; /* of the worktree */
    const char *repo;
    const char *account;
};

/* Lists end in NULL. A path is in the agent's home, unless it starts with ~/ or is
 * said to be in the user's. */
struct agent_launch {
    const char *package;     /* on npm */
    const char *own_place;   /* where its installer puts it, in the user's home; or NULL */
    const char *how_to_sign; /* what to type in, and where to get it */

    const struct sign_in *const *sign_ins; /* the best first */
    const struct saved_sign_in *saved;     /* ends in a row without a sign-in; or NULL */
    bool takes_all_sign_ins;

    const char *const *instructions; /* it reads the first that exists, and by default the last */
    const char *const *brought;      /* patterns of further files and folders of the user's */

    const char *const *fixtures; /* pairs of a file that it needs and its text; or NULL */

    /* Its settings, by their name's ending in JSON or TOML. Inside they have the first name. */
    const char *const *settings;
    const char *const *withheld; /* those, as a.b.c, that have no use inside */

    /* A JSON file in the user's home that it keeps for itself, and its members that are settings.
     */
    const char *state;
    const char *const *state_brought;

    const char *one_task;      /* the argument before a prompt, for one task with no terminal */
    const char *conversations; /* a pattern in the user's home that matches once it has had one */

    /* Appends variables, as NAME=VALUE. */
    void (*connect)(const struct agent_link *link, struct strings *out);

    /* Each changes the contents of its file, which may be any object. `introduce` may be NULL. */
    void (*adapt)(const struct agent_link *link, json_t *settings);
    void (*introduce)(const struct agent_link *link, json_t *state);

    /*
     * Appends its arguments, among them those that the user has `given`. `resumed` is NULL, or the
     * name of the newest file of `conversations`, which is untrusted.
     */
    void (*spell)(const struct strings *given, const char *resumed, struct strings *out);
};

extern const struct agent_launch launch_claude;
extern const struct agent_launch launch_codex;
extern const struct agent_launch launch_gemini;
extern const struct agent_launch launch_opencode;

/* The best of the agent's sign-ins that is among `secrets`, or NULL. */
const struct sign_in *launch_sign_in(const struct agent_launch *launch,
                                     const struct strings *secrets);

/* The broker's URL for a sign-in. The caller owns it. */
MUST_USE char *launch_url(const struct agent_link *link, const struct sign_in *sign_in);

/* Whether one of the `flags` is given, alone or before an equals sign. */
bool launch_has_flag(const struct strings *given, const char *const flags[]);
