/* Claude Code inside a sandbox. */
#include "agents/launch.h"
#include "agents/settings.h"
#include "base/alloc.h"

#define KEY_TAIL_BYTES 20
#define MAX_KNOWN_KEYS 32

/* Not the sign-in that it saves for itself, which can also make API keys. */
static const struct sign_in subscription = {"claude-subscription", "a Claude subscription",
                                            "sk-ant-oat",          "CLAUDE_CODE_OAUTH_TOKEN",
                                            "ANTHROPIC_BASE_URL",  .version = "/v1"};

static void connect(const struct agent_link *link, struct strings *out)
{
    strings_add_each(out, LIST("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
                               "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1",
                               "IS_SANDBOX=1")); /* or root may not skip its prompts */
    if (!strings_contain(link->secrets, subscription.secret))
        return;
    CLEANUP(string_free) char *url = launch_url(link, &subscription);
    strings_adopt(out, xconcat("ANTHROPIC_BASE_URL=", url));
    strings_adopt(out, xconcat("CLAUDE_CODE_OAUTH_TOKEN=", link->token));
    strings_add(out, "ANTHROPIC_API_KEY=");
}

/*
 * It makes no worktree from a checkout whose git directory does not point back, as the private one
 * does not, and then accepts none in .claude/worktrees. With core.worktree it would, but git in a
 * copy of the tree would then change the original. So these hooks do the work.
 */
#define READ_MEMBER "member() { sed -n 's/.*\"'$1'\": *\"\\([^\"]*\\)\".*/\\1/p'; }\n"

static const char make_worktree[] =
    READ_MEMBER "name=$(member name); tree=$(git rev-parse --show-toplevel)/.claude/trees/$name\n"
                "git branch \"worktree-$name\" 2>/dev/null\n"
                "[ -e \"$tree/.git\" ] || git worktree add -q \"$tree\" \"worktree-$name\" >&2 &&\n"
                "printf '%s\\n' \"$tree\"";
static const char remove_worktree[] = READ_MEMBER "git worktree remove \"$(member worktree_path)\"";

static json_t *hook_of(const char *command)
{
    return json_pack("[{s:[{s:s, s:s}]}]", "hooks", "type", "command", "command", command);
}

static void add_worktree_hooks(json_t *settings)
{
    const json_t *own = settings_get(settings, "hooks.WorktreeCreate");
    for (size_t i = 0; i < json_array_size(own); i++)
        if (json_array_size(json_object_get(json_array_get(own, i), "hooks")) > 0)
            return;
    settings_set(settings, "hooks.WorktreeCreate", hook_of(make_worktree));
    settings_set(settings, "hooks.WorktreeRemove", hook_of(remove_worktree));
}

static void adapt(const struct agent_link *link, json_t *settings)
{
    add_worktree_hooks(settings);
    if (!link->root)
        return;
    json_put(settings, "skipDangerousModePermissionPrompt", json_true());
    if (!json_object_get(settings, "enableAllProjectMcpServers"))
        json_put(settings, "enableAllProjectMcpServers", json_true());
}

/* At a terminal it asks whether to use a key whose tail it does not know, and advises against it.
 */
static void approve_key(const char *token, json_t *state)
{
    struct error malformed;
    CLEANUP(strings_done) struct strings known = {0};
    if (strlen(token) < KEY_TAIL_BYTES)
        return;
    const char *tail = token + strlen(token) - KEY_TAIL_BYTES;
    if (json_get_strings(json_object_get(state, "customApiKeyResponses"), "approved", OPTIONAL,
                         &known, &malformed) < 0 ||
        strings_contain(&known, tail))
        return;
    strings_add(&known, tail);
    json_t *approved = json_from_strings(&known);
    if (known.count > MAX_KNOWN_KEYS)
        json_array_remove(approved, 0);
    json_put(state, "customApiKeyResponses",
             json_pack("{s:o, s:[]}", "approved", approved, "rejected"));
}

static void trust(const char *directory, json_t *state)
{
    json_t *projects = settings_table(state, "projects");
    if (!json_is_object(json_object_get(projects, directory)))
        json_object_set_new(projects, directory, json_object());
    json_object_set_new(json_object_get(projects, directory), "hasTrustDialogAccepted",
                        json_true());
}

static void introduce(const struct agent_link *link, json_t *state)
{
    json_put(state, "hasCompletedOnboarding", json_true());
    approve_key(link->token, state);
    if (link->root) {
        trust(link->root, state);
        trust(link->repo, state);
    }
}

/* As flags, since a project's settings come before the user's. */
static void spell(const struct strings *given, const char *resumed, struct strings *out)
{
    if (!launch_has_flag(given, LIST("--settings")))
        strings_add(out, "--settings={\"sandbox\":{\"enabled\":false}}");
    if (!launch_has_flag(given, LIST("--permission-mode", "--dangerously-skip-permissions")))
        strings_add(out, "--dangerously-skip-permissions");
    /* At a terminal, --continue would not find a conversation that -p has had. */
    if (resumed)
        strings_adopt(out, xasprintf("--resume=%.*s", (int)strcspn(resumed, "."), resumed));
    strings_add_all(out, given);
}

const struct agent_launch launch_claude = {
    .package = "@anthropic-ai/claude-code",
    .own_place = ".claude/local/node_modules/.bin",
    .how_to_sign = "an Anthropic API key, or the token that `claude setup-token` prints for a "
                   "subscription",
    .sign_ins = (const struct sign_in *const[]){&subscription, &sign_in_anthropic, NULL},
    .instructions = LIST("CLAUDE.md"),
    .brought = LIST("*.md", "*.sh", "keybindings.json", "rules", "agents", "commands", "skills",
                    "output-styles", "hooks"),
    .settings = LIST("settings.json"),
    .withheld = LIST("sandbox", "forceLoginMethod", "forceLoginOrgUUID", "awsAuthRefresh",
                     "awsCredentialExport", "enabledPlugins", "extraKnownMarketplaces",
                     "permissions.additionalDirectories"),
    .state = ".claude.json",
    .state_brought = LIST("mcpServers", "theme", "editorMode"),
    .one_task = "-p",
    .conversations = ".claude/projects/*/*.jsonl",
    .connect = connect,
    .adapt = adapt,
    .introduce = introduce,
    .spell = spell,
};
