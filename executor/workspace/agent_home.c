#include "executor/workspace/agent_home.h"

#include "agents/settings.h"
#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repo/beneath.h"

#define STATE_MAX_BYTES (1 << 20)

char *agent_home_path(const struct agent *agent, const char *name)
{
    return text_starts_with(name, "~/") ? xstrdup(name + strlen("~/"))
                                        : path_join(agent->home.below_home, name);
}

static int write_object(int home, const char *path, json_t *object, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    settings_format(path, object, &text);
    return beneath_write(home, path, buf_span(&text), err);
}

int agent_home_write_settings(int home, const struct agent *agent, const struct agent_link *link,
                              json_t *settings, struct error *err)
{
    CLEANUP(string_free) char *path = agent_home_path(agent, agent->launch->settings[0]);
    agent->launch->adapt(link, settings);
    if (json_object_size(settings) == 0 && !beneath_has(home, path))
        return 0;
    return write_object(home, path, settings, err);
}

static json_t *read_state(int home, const char *path)
{
    struct error unread;
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(json_free) json_t *state = NULL;
    if (!beneath_has(home, path))
        return json_object();
    bool is_read = beneath_read(home, path, STATE_MAX_BYTES, &text, &unread) == 0 &&
                   json_parse(buf_span(&text), &state, &unread) == 0;
    return is_read && json_is_object(state) ? TAKE(state) : NULL;
}

int agent_home_introduce(int home, const struct agent *agent, const struct agent_link *link,
                         json_t *members, struct error *err)
{
    const struct agent_launch *launch = agent->launch;
    CLEANUP(json_free) json_t *before = launch->state ? read_state(home, launch->state) : NULL;
    if (!before)
        return 0;
    CLEANUP(json_free) json_t *state = json_deep_copy(before);
    json_object_update(state, members);
    launch->introduce(link, state);
    return json_equal(state, before) ? 0 : write_object(home, launch->state, state, err);
}
