/* Gemini CLI inside a sandbox. */
#include "agents/launch.h"
#include "agents/settings.h"
#include "base/alloc.h"

#define INSTRUCTIONS "GEMINI.md"

/* Never taken from Gemini CLI's own file: Google's terms forbid that to other programs. */
static const struct sign_in subscription = {"gemini-subscription", "a Google account",
                                            .version = ""};

static void connect(const struct agent_link *link, struct strings *out)
{
    const struct sign_in *sign_in = launch_sign_in(&launch_gemini, link->secrets);
    CLEANUP(string_free) char *url = launch_url(link, sign_in);
    strings_add_each(out, LIST("GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_SANDBOX=false"));
    if (sign_in != &subscription) {
        strings_adopt(out, xconcat("GOOGLE_GEMINI_BASE_URL=", url));
        return;
    }
    strings_add(out, "GOOGLE_GENAI_USE_GCA=true");
    strings_adopt(out, xconcat("GOOGLE_CLOUD_ACCESS_TOKEN=", link->token));
    strings_adopt(out, xconcat("CODE_ASSIST_ENDPOINT=", url));
}

/* A user who names other files would have it skip the one that holds Writ's words. */
static void keep_instructions(json_t *settings)
{
    struct error malformed;
    CLEANUP(strings_done) struct strings names = {0};
    if (json_get_strings(json_object_get(settings, "context"), "fileName", REQUIRED, &names,
                         &malformed) < 0 ||
        strings_contain(&names, INSTRUCTIONS))
        return;
    strings_add(&names, INSTRUCTIONS);
    settings_set(settings, "context.fileName", json_from_strings(&names));
}

static void adapt(const struct agent_link *link, json_t *settings)
{
    bool has_key = launch_sign_in(&launch_gemini, link->secrets) != &subscription;
    settings_set(settings, "security.auth.selectedType",
                 json_string(has_key ? "gemini-api-key" : "oauth-personal"));
    settings_set(settings, "privacy.usageStatisticsEnabled", json_false());
    settings_set(settings, "general.enableAutoUpdate", json_false());
    settings_set(settings, "general.enableAutoUpdateNotification", json_false());
    settings_set(settings, "ide.hasSeenNudge", json_true());
    keep_instructions(settings);
}

static void spell(const struct strings *given, const char *resumed, struct strings *out)
{
    if (!launch_has_flag(given, LIST("--approval-mode", "--yolo", "-y")))
        strings_add(out, "--approval-mode=yolo");
    if (resumed)
        strings_add(out, "--resume=latest");
    strings_add_all(out, given);
}

const struct agent_launch launch_gemini = {
    .package = "@google/gemini-cli",
    .how_to_sign = "a Gemini API key, from Google AI Studio",
    .sign_ins = (const struct sign_in *const[]){&subscription, &sign_in_gemini, NULL},
    .instructions = LIST(INSTRUCTIONS),
    .brought = LIST("*.md", "keybindings.json", "commands", "agents", "skills", "policies", "hooks",
                    "~/.agents/skills"),
    .settings = LIST("settings.json"),
    .withheld =
        LIST("telemetry", "ide", "tools.sandbox", "security.auth", "security.toolSandboxing",
             "security.disableYoloMode", "context.includeDirectories"),
    .one_task = "-p",
    .conversations = ".gemini/tmp/*/chats/session-*",
    .connect = connect,
    .adapt = adapt,
    .spell = spell,
};
