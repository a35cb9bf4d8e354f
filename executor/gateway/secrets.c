#include "executor/gateway/secrets.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "executor/workspace/agent_home.h"
#include "git/repo/beneath.h"
#include "policy/pattern/name.h"
#include "policy/pattern/secret_route.h"

/* "my-api" has MY_API_API_KEY and MY_API_BASE_URL. */
static void add_variables(struct manifest *manifest, const char *secret, const char *token)
{
    CLEANUP(string_free) char *prefix = xstrdup(secret);
    for (char *letter = prefix; *letter; letter++)
        *letter = (char)(*letter == '-' ? '_' : toupper(*letter));
    CLEANUP(string_free) char *key_name = xasprintf("%s_API_KEY", prefix);
    CLEANUP(string_free) char *url_name = xasprintf("%s_BASE_URL", prefix);
    CLEANUP(string_free) char *url = xasprintf(SECRETS_BROKER_URL "/%s", secret);
    manifest_set_variable(manifest, key_name, token);
    manifest_set_variable(manifest, url_name, url);
}

/* Appends the names in the token's own `secret` rights, once each. They may have wildcards. */
static void list_rights(const struct lease *lease, struct strings *out)
{
    const struct layer *bearer = &lease->first_grant->layers[0];
    for (const struct rule *rule = bearer->rules; rule < bearer->rules + bearer->rule_count; rule++)
        if (rule->action == ACTION_SECRET && rule->effect != EFFECT_DENY)
            strings_add_span(out, secret_route_name(rule->pattern));
    strings_sort_unique(out);
}

int secrets_open(const struct lease *lease, const struct backend *backend, struct egress *egress,
                 struct manifest *manifest, struct error *err)
{
    CLEANUP(strings_done) struct strings rights = {0};
    list_rights(lease, &rights);
    if (rights.count == 0)
        return 0;
    if (!egress)
        return error_set(err, ERR_UNSUPPORTED,
                         "the backend \"%s\" cannot carry secret:%s; use --backend native, or a "
                         "token without that right",
                         backend->name, rights.items[0]);
    if (!manifest->egress_right)
        manifest->egress_right = xasprintf("secret:%s", rights.items[0]);
    struct error has_wildcard;
    for (size_t i = 0; i < rights.count; i++)
        if (name_check_secret(rights.items[i], &has_wildcard) == 0)
            add_variables(manifest, rights.items[i], lease->token);
    manifest_set_variable(manifest, "WRIT_TOKEN", lease->token);
    manifest_set_variable(manifest, "WRIT_BROKER_URL", SECRETS_BROKER_URL);
    egress_add_door(
        egress, manifest,
        (struct egress_door){endpoint_localhost(AF_INET, SECRETS_PORT), lease_connect_confined});
    return 0;
}

static int furnish(const struct agent *agent, const struct agent_link *link,
                   const char *private_home, struct manifest *manifest, struct error *err)
{
    CLEANUP(strings_done) struct strings variables = {0};
    agent->launch->connect(link, &variables);
    for (size_t i = 0; i < variables.count; i++) {
        char *value = variables.items[i];
        const char *name = strsep(&value, "=");
        manifest_set_variable(manifest, name, value);
    }
    CLEANUP(fd_close) int home = open(private_home, O_PATH | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(string_free) char *path = agent_home_path(agent, agent->launch->settings[0]);
    CLEANUP(json_free) json_t *settings = json_object();
    if (!beneath_has(home, path) && agent_home_write_settings(home, agent, link, settings, err) < 0)
        return -1;
    return agent_home_introduce(home, agent, link, NULL, err);
}

int secrets_furnish(const struct lease *lease, const char *private_home, struct manifest *manifest,
                    struct error *err)
{
    CLEANUP(strings_done) struct strings rights = {0};
    list_rights(lease, &rights);
    const struct agent_link link = {&rights, lease->token, .broker = SECRETS_BROKER_URL};
    for (const struct agent *const *agent = agents; *agent; agent++)
        if ((*agent)->launch && launch_sign_in((*agent)->launch, &rights) &&
            furnish(*agent, &link, private_home, manifest, err) < 0)
            return error_wrap(err, "the private home");
    return 0;
}
