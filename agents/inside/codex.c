/* Codex inside a sandbox. */
#include "agents/launch.h"
#include "agents/settings.h"
#include "base/alloc.h"

static const struct sign_in subscription = {"codex-subscription", "a ChatGPT subscription",
                                            .version = "", .expires = true};

static void connect(const struct agent_link *link, struct strings *out)
{
    if (strings_contain(link->secrets, subscription.secret))
        strings_adopt(out, xconcat("OPENAI_API_KEY=", link->token));
}

static void trust(const char *directory, json_t *settings)
{
    json_object_set_new(settings_table(settings, "projects"), directory,
                        json_pack("{s:s}", "trust_level", "trusted"));
}

static void adapt(const struct agent_link *link, json_t *settings)
{
    CLEANUP(string_free) char *url = launch_url(link, launch_sign_in(&launch_codex, link->secrets));
    json_put(settings, "model_provider", json_string("writ"));
    settings_set(
        settings, "model_providers.writ",
        json_pack("{s:s, s:s, s:s}", "name", "Writ", "base_url", url, "env_key", "OPENAI_API_KEY"));
    if (link->account)
        settings_set(settings, "model_providers.writ.http_headers.ChatGPT-Account-ID",
                     json_bytes(link->account));

    /* Writ is the sandbox, and none fits inside it. */
    json_put(settings, "sandbox_mode", json_string("danger-full-access"));
    json_put(settings, "check_for_update_on_startup", json_false());
    settings_set(settings, "analytics.enabled", json_false());
    settings_set(settings, "features.plugins", json_false());
    if (!link->root)
        return;
    json_put(settings, "approval_policy", json_string("never"));
    /* The system's profile would take `writ` and the toolchains out of PATH. */
    json_put(settings, "allow_login_shell", json_false());
    trust(link->root, settings);
    trust(link->repo, settings);
}

static void spell(const struct strings *given, const char *resumed, struct strings *out)
{
    /* As a flag too, since a project's settings come before the user's. */
    strings_add_each(out, LIST("-c", "sandbox_mode=danger-full-access"));
    bool is_one_task = given->count > 0 && strcmp(given->items[0], "exec") == 0;
    if (is_one_task)
        strings_add(out, "exec");
    else if (!launch_has_flag(given, LIST("--no-daemon")))
        strings_add(out, "--no-daemon"); /* or it warns that the flag above rules one out */
    if (resumed)
        strings_add_each(out, LIST("resume", "--last"));
    if (resumed && !is_one_task)
        strings_add(out, "--include-non-interactive");
    for (size_t i = is_one_task; i < given->count; i++)
        strings_add(out, given->items[i]);
}

const struct agent_launch launch_codex = {
    .package = "@openai/codex",
    .how_to_sign = "an OpenAI API key; for a ChatGPT subscription, run `codex login` first",
    .sign_ins = (const struct sign_in *const[]){&subscription, &sign_in_openai, NULL},
    .saved = (const struct saved_sign_in[]){{&subscription, "auth.json", "tokens.access_token",
                                             "tokens.account_id"},
                                            {&sign_in_openai, "auth.json", "OPENAI_API_KEY", NULL},
                                            {0}},
    .instructions = LIST("AGENTS.override.md", "AGENTS.md"),
    .brought = LIST("*.md", "prompts", "skills", "rules", "agents", "~/.agents/skills"),
    .settings = LIST("config.toml"),
    .withheld = LIST("model_providers", "profile", "profiles", "projects", "otel", "hooks",
                     "shell_environment_policy", "forced_login_method",
                     "forced_chatgpt_workspace_id", "default_permissions", "permissions", "plugins",
                     "marketplaces", "sqlite_home", "log_dir"),
    .one_task = "exec",
    .conversations = ".codex/sessions/*/*/*/*.jsonl",
    .connect = connect,
    .adapt = adapt,
    .spell = spell,
};
