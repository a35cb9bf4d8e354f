#include "server/policy/policy_defaults.h"

#include "base/alloc.h"
#include "policy/document/upgrade.h"
#include "server/state/changes.h"

/* The release whose defaults the stored policy has been given. 0.1.0 stored none. */
#define SETTING "policy_defaults"
#define RELEASE "0.2"

int policy_defaults_install(struct store *store, const struct author *author, struct error *err)
{
    CLEANUP(policy_free) struct policy *policy = policy_default();
    if (store_put_setting(store, SETTING, RELEASE, err) < 0)
        return -1;
    return change_policy(store, author, policy, 1, "the default policy", err);
}

static int is_upgraded(struct store *store, bool *out, struct error *err)
{
    CLEANUP(string_free) char *release = NULL;
    *out = store_get_setting(store, SETTING, &release, err) == 0;
    return *out || err->code == ERR_NOT_FOUND ? 0 : -1;
}

/* A transaction excludes the other servers, and starts with their changes in memory. */
static int upgrade(struct job *job, struct error *err)
{
    const struct server *server = job->context;
    bool done = false;
    if (is_upgraded(server->store, &done, err) < 0)
        return -1;
    if (done)
        return 0;
    const struct policy *stored = server->state.policy;
    CLEANUP(policy_free) struct policy *upgraded = policy_upgrade(stored);
    struct author author = author_system();
    if (upgraded &&
        change_policy(server->store, &author, upgraded, policy_version(stored) + 1,
                      "replaced default rules of 0.1.0 with those of " RELEASE, err) < 0)
        return -1;
    return store_put_setting(server->store, SETTING, RELEASE, err);
}

int policy_defaults_upgrade(struct server *server, struct error *err)
{
    bool done = false;
    if (is_upgraded(server->store, &done, err) < 0 ||
        (!done && writer_transact(server->writer, upgrade, server, err) < 0))
        return error_wrap(err, "cannot upgrade the stored policy");
    return 0;
}
