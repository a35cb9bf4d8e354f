/* opencode inside a sandbox. Its sign-in to ChatGPT has a fixed URL, so only keys can be brokered.
 */
#include "agents/launch.h"
#include "agents/settings.h"
#include "base/alloc.h"

#define SAVED "~/.local/share/opencode/auth.json"

static const struct opencode_provider {
    const char *name;
    const struct sign_in *sign_in;
} providers[] = {
    {"anthropic", &sign_in_anthropic},
    {"openai", &sign_in_openai},
    {"google", &sign_in_gemini},
};

/* These settings come before those of the user and of the project. */
static void connect(const struct agent_link *link, struct strings *out)
{
    json_t *enabled = json_array();
    CLEANUP(json_free) json_t *settings = json_pack("{s:o}", "enabled_providers", enabled);
    for (const struct opencode_provider *each = providers; each < providers + COUNT(providers);
         each++) {
        if (!strings_contain(link->secrets, each->sign_in->secret))
            continue;
        CLEANUP(string_free) char *url = launch_url(link, each->sign_in);
        json_array_append_new(enabled, json_string(each->name));
        json_put(settings_table(settings, "provider"), each->name,
                 json_pack("{s:{s:s+, s:s}}", "options", "baseURL", url, each->sign_in->version,
                           "apiKey", "{env:WRIT_TOKEN}"));
    }
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, settings);
    strings_adopt(out, xconcat("OPENCODE_CONFIG_CONTENT=", buf_text(&text)));
    strings_add_each(out, LIST("OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1",
                               "OPENCODE_DISABLE_LSP_DOWNLOAD=1"));
}

static bool can_reach(const struct agent_link *link, const char *model)
{
    struct span name = {model, strcspn(model, "/")};
    for (const struct opencode_provider *each = providers; each < providers + COUNT(providers);
         each++)
        if (span_equals(name, each->name))
            return strings_contain(link->secrets, each->sign_in->secret);
    return false;
}

static void drop_other_models(const struct agent_link *link, json_t *settings)
{
    for (const char *const *key = LIST("model", "small_model"); *key; key++)
        if (!can_reach(link, json_peek_text(settings, *key)))
            json_object_del(settings, *key);
}

static void adapt(const struct agent_link *link, json_t *settings)
{
    drop_other_models(link, settings);
    const char *name = NULL;
    json_t *agent = NULL;
    json_object_foreach (json_object_get(settings, "agent"), name, agent)
        drop_other_models(link, agent);
}

static void spell(const struct strings *given, const char *resumed, struct strings *out)
{
    bool is_one_task = given->count > 0 && strcmp(given->items[0], "run") == 0;
    if (is_one_task)
        strings_add(out, "run");
    /* Its other verbs refuse the flag. */
    if (is_one_task || given->count == 0 || given->items[0][0] == '-')
        strings_add(out, "--auto");
    if (resumed)
        strings_add(out, "--continue");
    for (size_t i = is_one_task; i < given->count; i++)
        strings_add(out, given->items[i]);
}

const struct agent_launch launch_opencode = {
    .package = "opencode-ai",
    .own_place = ".opencode/bin",
    .how_to_sign = "an API key of Anthropic, OpenAI or Gemini",
    .sign_ins =
        (const struct sign_in *const[]){&sign_in_anthropic, &sign_in_openai, &sign_in_gemini, NULL},
    .saved = (const struct saved_sign_in[]){{&sign_in_anthropic, SAVED, "anthropic.key", NULL},
                                            {&sign_in_openai, SAVED, "openai.key", NULL},
                                            {&sign_in_gemini, SAVED, "google.key", NULL},
                                            {0}},
    .takes_all_sign_ins = true,
    .instructions = LIST("AGENTS.md"),
    .brought = LIST("*.md", "tui.json", "agent", "agents", "command", "commands", "skill", "skills",
                    "themes", "~/.agents/skills"),
    /* Or it would fetch a library for plugins at each start. */
    .fixtures =
        LIST("node_modules/.keep", "", "package-lock.json",
             "{\"packages\": {\"\": {\"dependencies\": {\"@opencode-ai/plugin\": \"*\"}}}}\n"),
    .settings = LIST("opencode.json", "opencode.jsonc", "config.json"),
    /* A plugin may have stood in for the main agent, and without either it does not start. */
    .withheld = LIST("provider", "plugin", "agent.build.disable", "share", "enterprise",
                     "disabled_providers"),
    .one_task = "run",
    .conversations = ".local/share/opencode/opencode*.db",
    .connect = connect,
    .adapt = adapt,
    .spell = spell,
};
