#include "executor/gateway/secrets.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "git/repo/beneath.h"
#include "policy/name.h"

/* Below 1024, where the command can serve nothing of its own. */
#define DOOR_PORT 470
#define BROKER_URL "http://127.0.0.1:470/v1/broker"

#define CLAUDE_SETTINGS ".claude.json"
#define CLAUDE_SETTINGS_MAX_BYTES (1 << 20)
#define CLAUDE_KEY_TAIL_BYTES 20
#define CLAUDE_MAX_KEYS 32

/*
 * At a terminal, Claude Code asks whether to use a key whose tail it does not know, and advises
 * against it. Settings that cannot be read are left alone: then it asks.
 */
static int introduce_to_claude(int home, const char *token, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(json_free) json_t *settings = NULL;
    struct error ignored;
    if (strlen(token) < CLAUDE_KEY_TAIL_BYTES ||
        beneath_read(home, CLAUDE_SETTINGS, CLAUDE_SETTINGS_MAX_BYTES, &text, &ignored) < 0 ||
        json_parse(buf_span(&text), &settings, &ignored) < 0 || !json_is_object(settings))
        return 0;
    const char *tail = token + strlen(token) - CLAUDE_KEY_TAIL_BYTES;
    CLEANUP(strings_done) struct strings known = {0};
    if (json_get_strings(json_object_get(settings, "customApiKeyResponses"), "approved", OPTIONAL,
                         &known, &ignored) < 0 ||
        strings_contain(&known, tail))
        return 0;
    strings_add(&known, tail);
    json_t *approved = json_from_strings(&known);
    if (known.count > CLAUDE_MAX_KEYS)
        json_array_remove(approved, 0);
    json_put(settings, "customApiKeyResponses",
             json_pack("{s:o, s:[]}", "approved", approved, "rejected"));
    buf_truncate(&text, 0);
    json_write(&text, settings);
    return beneath_write(home, CLAUDE_SETTINGS, buf_span(&text), err);
}

/* What the agent that goes with a secret needs, to work where only the broker can be reached. */
static const struct agent {
    const char *secret;
    const char *variables[2]; /* set to 1 */
    const char *file;         /* in the private home, written if it is missing */
    const char *settings;
    int (*introduce)(int home, const char *token, struct error *err); /* or NULL */
} agents[] = {
    {"anthropic",
     {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
      "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL"},
     CLAUDE_SETTINGS,
     "{\"hasCompletedOnboarding\": true}\n",
     introduce_to_claude},
    {"openai",
     {NULL},
     ".codex/config.toml",
     "model_provider = \"writ\"\n"
     "sandbox_mode = \"danger-full-access\" # Writ is the sandbox, and none fits inside it\n"
     "check_for_update_on_startup = false\n"
     "analytics.enabled = false\n"
     "features.plugins = false\n"
     "\n"
     "[model_providers.writ]\n"
     "name = \"Writ\"\n"
     "base_url = \"" BROKER_URL "/openai\"\n"
     "env_key = \"OPENAI_API_KEY\"\n",
     NULL},
};

/* "my-api" has MY_API_API_KEY and MY_API_BASE_URL. */
static void add_variables(struct manifest *manifest, const char *secret, const char *token)
{
    CLEANUP(string_free) char *prefix = xstrdup(secret);
    for (char *letter = prefix; *letter; letter++)
        *letter = (char)(*letter == '-' ? '_' : toupper(*letter));
    CLEANUP(string_free) char *key_name = xasprintf("%s_API_KEY", prefix);
    CLEANUP(string_free) char *url_name = xasprintf("%s_BASE_URL", prefix);
    CLEANUP(string_free) char *url = xasprintf(BROKER_URL "/%s", secret);
    manifest_set_variable(manifest, key_name, token);
    manifest_set_variable(manifest, url_name, url);
}

/* Appends the patterns of the token's own `secret` rights. */
static void list_rights(const struct lease *lease, struct strings *out)
{
    const struct layer *bearer = &lease->first_grant->layers[0];
    for (const struct rule *rule = bearer->rules; rule < bearer->rules + bearer->rule_count; rule++)
        if (rule->action == ACTION_SECRET && rule->effect != EFFECT_DENY)
            strings_add(out, rule->pattern);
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
    manifest_set_variable(manifest, "WRIT_BROKER_URL", BROKER_URL);
    egress_add_door(
        egress, manifest,
        (struct egress_door){endpoint_localhost(AF_INET, DOOR_PORT), lease_connect_confined});
    return 0;
}

int secrets_furnish(const struct lease *lease, const char *private_home, struct manifest *manifest,
                    struct error *err)
{
    CLEANUP(strings_done) struct strings rights = {0};
    list_rights(lease, &rights);
    for (const struct agent *agent = agents; agent < agents + COUNT(agents); agent++) {
        if (!strings_contain(&rights, agent->secret))
            continue;
        for (size_t i = 0; i < COUNT(agent->variables) && agent->variables[i]; i++)
            manifest_set_variable(manifest, agent->variables[i], "1");
        CLEANUP(fd_close) int home = open(private_home, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if ((!beneath_has(home, agent->file) &&
             beneath_write(home, agent->file, span_of(agent->settings), err) < 0) ||
            (agent->introduce && agent->introduce(home, lease->token, err) < 0))
            return error_wrap(err, "the private home");
    }
    return 0;
}
