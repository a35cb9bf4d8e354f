#include "agents/agent.h"

#include "base/alloc.h"
#include "base/home.h"
#include "base/path.h"

const struct agent *const agents[] = {&agent_claude,   &agent_codex, &agent_gemini,
                                      &agent_opencode, &agent_amp,   NULL};

int agent_find(const char *name, bool (*suitable)(const struct agent *agent),
               const struct agent **out, struct error *err)
{
    CLEANUP(strings_done) struct strings names = {0};
    for (const struct agent *const *agent = agents; *agent; agent++) {
        if (!suitable(*agent))
            continue;
        if (strcmp((*agent)->name, name) == 0) {
            *out = *agent;
            return 0;
        }
        strings_add(&names, (*agent)->name);
    }
    CLEANUP(string_free) char *expected = strings_join(&names, ", ");
    return error_set(err, ERR_USAGE, "unknown agent \"%s\"; expected one of %s", name, expected);
}

bool agent_can_launch(const struct agent *agent)
{
    return agent->launch;
}

bool agent_has_hook(const struct agent *agent)
{
    return agent->hook;
}

int agent_find_home(const struct agent *agent, char **out, struct error *err)
{
    const struct agent_home *home = &agent->home;
    const char *moved = setting_of(home->variable);
    if (moved && moved[0] == '/') {
        *out = home->below_variable ? path_join(moved, home->below_variable) : xstrdup(moved);
        return 0;
    }
    CLEANUP(string_free) char *user = NULL;
    if (home_of_user(&user, err) < 0)
        return -1;
    *out = path_join(user, home->below_home);
    return 0;
}
