#include "policy/rules/preset.h"

#include <string.h>

#include "base/alloc.h"
#include "policy/pattern/glob.h"
#include "policy/rules/rule.h"
#include "policy/shell/safe.h"

/* In normal form. A list of them ends in one with no pattern. */
#define ALLOW(action, pattern)                                 \
    {                                                          \
        EFFECT_ALLOW, ACTION_##action, NULL, (char *)(pattern) \
    }
#define RIGHTS(...) ((const struct right[]){__VA_ARGS__, {0}})

/* Not landlock: it is weaker, so a token must name it. `none` has a switch of its own. */
#define BACKENDS                                                                         \
    ALLOW(SANDBOX, "native"), ALLOW(SANDBOX, "bubblewrap"), ALLOW(SANDBOX, "container"), \
        ALLOW(SANDBOX, "seatbelt"), ALLOW(SANDBOX, "none")
#define LOOKING                                                                                  \
    ALLOW(WORKTREE, "*"), ALLOW(READ, "**"), ALLOW(READ, "@toolchains"), ALLOW(READ, "@caches"), \
        ALLOW(ENV, "@toolchain-variables")
#define CHANGING ALLOW(WRITE, "**"), ALLOW(COMMIT, "**"), ALLOW(BRANCH, "writ/**")
#define EVERYWHERE                                                                  \
    ALLOW(WRITE, "~/**"), ALLOW(WRITE, "/**"), ALLOW(NET, "*"), ALLOW(LISTEN, "*"), \
        ALLOW(ENV, "*"), ALLOW(TOOL, "*")
#define WORKSPACE RIGHTS(ALLOW(EXEC, "*"), LOOKING, CHANGING, BACKENDS)

struct preset {
    const char *name;
    const struct right *items;
    bool unlisted_ask;
    const char *secret; /* of which it has an agent's routes; or NULL */
};

/* The first is the default. */
static const struct preset presets[] = {
    {"workspace", WORKSPACE, .unlisted_ask = false},
    {"read-only", RIGHTS(ALLOW(EXEC, "*"), LOOKING, BACKENDS), .unlisted_ask = false},
    {"edit", RIGHTS(ALLOW(EXEC, "@safe"), LOOKING, CHANGING, BACKENDS), .unlisted_ask = true},
    {"full-access", RIGHTS(ALLOW(EXEC, "*"), LOOKING, CHANGING, EVERYWHERE, BACKENDS),
     .unlisted_ask = false},
    {"claude", WORKSPACE, .secret = "anthropic"},
    {"codex", WORKSPACE, .secret = "openai"},
    {"gemini", WORKSPACE, .secret = "gemini"},
    {"opencode", WORKSPACE, .secret = "anthropic"},
    {"none", RIGHTS(BACKENDS), .unlisted_ask = false},
};

struct named_list {
    const char *name;
    const char *const *items;
};

#define MESSAGES "POST /v1/messages", "POST /v1/messages/count_tokens", "GET /v1/models/**"
#define RESPONSES "POST /responses", "POST /responses/compact", "POST /alpha/search", "GET /models"

/* What agents call to work with a model. Not the account's files, batches, keys or settings. */
static const struct named_list agent_routes[] = {
    {"anthropic", LIST(MESSAGES)},
    {"claude-subscription", LIST(MESSAGES)},
    {"openai", LIST(RESPONSES, "POST /chat/completions")},
    {"codex-subscription", LIST(RESPONSES)},
    {"gemini",
     LIST("POST /v1beta/models/*:generateContent", "POST /v1beta/models/*:streamGenerateContent",
          "POST /v1beta/models/*:countTokens", "POST /v1beta/models/*:batchEmbedContents")},
    {"gemini-subscription",
     LIST("POST /v1internal:generateContent", "POST /v1internal:streamGenerateContent",
          "POST /v1internal:countTokens", "POST /v1internal:loadCodeAssist",
          "POST /v1internal:onboardUser", "POST /v1internal:retrieveUserQuota",
          "POST /v1internal:listExperiments", "POST /v1internal:fetchAdminControls",
          "GET /v1internal:getCodeAssistGlobalUserSetting", "GET /v1internal/operations/**")},
};

/* Programs alone: where a tool keeps credentials beside them, only its program directories. */
static const struct named_list sets[] = {
    {"toolchains",
     LIST("~/.local/bin", "~/.local/lib", "~/.pyenv", "~/.local/share/uv/python",
          "~/.local/share/uv/tools", "~/.local/share/pipx/venvs", "~/.local/pipx/venvs",
          "~/.rustup", "~/.cargo/bin", "~/.nvm", "~/.volta", "~/.local/share/fnm", "~/.bun/bin",
          "~/.deno/bin", "~/.asdf", "~/.tool-versions", "~/.local/share/mise", "~/.rbenv",
          "~/.sdkman", "~/go/bin", "~/.ghcup", "~/.nix-profile", "/nix/store", "~/.linuxbrew",
          "/home/linuxbrew/.linuxbrew", "~/.npm-global", "~/.local/share/claude",
          TOOLCHAINS_FOUND)},
    /* Not CARGO_HOME or GOPATH: they name caches, which must stay private and writable. */
    {"toolchain-variables",
     LIST("PYENV_ROOT", "PYENV_VERSION", "VIRTUAL_ENV", "CONDA_PREFIX", "RUSTUP_HOME",
          "RUSTUP_TOOLCHAIN", "NVM_DIR", "NVM_BIN", "VOLTA_HOME", "ASDF_DIR", "ASDF_DATA_DIR",
          "MISE_DATA_DIR", "RBENV_ROOT", "RBENV_VERSION", "JAVA_HOME", "SDKMAN_DIR", "GOROOT",
          "DOTNET_ROOT", "HOMEBREW_PREFIX", "CONDA_DEFAULT_ENV", "CONDA_EXE", "CONDA_PYTHON_EXE",
          "MAMBA_EXE", "MAMBA_ROOT_PREFIX", "MAVEN_HOME", "M2_HOME", "GRADLE_HOME", "ANDROID_HOME",
          "GOTOOLCHAIN", "GOENV_ROOT", "GOENV_VERSION", "NODENV_ROOT", "NODENV_VERSION", "FNM_DIR",
          "ASDF_*_VERSION", "MISE_*_VERSION", "CC", "CXX", "FC")},
    /* Downloads alone: no build cache, and none of the settings that lie beside them. */
    {"caches",
     LIST("~/.npm/_cacache", "~/.local/share/pnpm/store", "~/.cache/pnpm", "~/.cache/yarn",
          "~/.yarn/berry/cache", "~/.cache/node/corepack", "~/.cache/node-gyp",
          "~/.bun/install/cache", "~/.cache/pip/http", "~/.cache/pip/http-v2", "~/.cache/uv",
          "~/.cache/pypoetry/cache", "~/go/pkg/mod", "~/go/pkg/sumdb", "~/.cargo/registry",
          "~/.cargo/git", "~/.m2/repository", "~/.m2/wrapper", "~/.gradle/caches/modules-2",
          "~/.gradle/wrapper", "~/.cache/ms-playwright", "~/.cache/puppeteer")},
    /* Every run tries each of these on each name in its worktree, so the lists stay short. */
    {"secret-files",
     LIST("**/.env*", "**/*.env", "**/.dev.vars", "**/.npmrc", "**/.yarnrc.yml", "**/.pypirc",
          "**/.netrc", "**/.git-credentials", "**/.pgpass", "**/id_rsa*", "**/id_dsa",
          "**/id_ecdsa*", "**/id_ed25519*", "**/*.pem", "**/*.key", "**/*.p12", "**/*.pfx",
          "**/*.jks", "**/*.keystore", "**/*.tfstate*", "**/*.tfvars*", "**/.aws", "**/.kube",
          "**/credentials.json", "**/service?account*.json")},
    {"obeyed-files", LIST("**/.claude", "**/.codex", "**/.gemini", "**/.cursor", "**/.amp",
                          "**/.vscode", "**/.idea", "**/.zed", "**/.mcp.json", "**/.envrc",
                          "**/.husky", "**/.githooks", ".git/hooks", "writ.json")},
    {"unlisted", LIST("*")},
};

void preset_list_routes(const char *secret, struct strings *out)
{
    for (const struct named_list *each = agent_routes; each < agent_routes + COUNT(agent_routes);
         each++)
        for (size_t i = 0; strcmp(each->name, secret) == 0 && each->items[i]; i++)
            strings_adopt(out, xconcat("secret:", secret, " ", each->items[i]));
}

static const struct preset *preset_named(const char *name)
{
    for (size_t i = 0; i < COUNT(presets); i++)
        if (!name || strcmp(name, presets[i].name) == 0)
            return &presets[i];
    return NULL;
}

static int refuse_name(const char *name, struct error *err)
{
    CLEANUP(buf_done) struct buf names = {0};
    for (size_t i = 0; i < COUNT(presets); i++)
        buf_printf(&names, "%s%s", i > 0 ? ", " : "", presets[i].name);
    return error_set(err, ERR_USAGE, "unknown preset \"%.100s\"; the presets are: %s", name,
                     buf_text(&names));
}

int preset_add(const char *name, struct rights *rights, struct error *err)
{
    const struct preset *preset = preset_named(name);
    if (!preset)
        return refuse_name(name, err);
    for (const struct right *right = preset->items; right->pattern; right++)
        rights_put(rights, right);
    CLEANUP(strings_done) struct strings routes = {0};
    if (preset->secret)
        preset_list_routes(preset->secret, &routes);
    rights->unlisted_ask = preset->unlisted_ask;
    return rights_add_all(rights, EFFECT_ALLOW, &routes, err);
}

/* A NULL pattern stands for any. */
static bool has_right(const struct preset *preset, enum action action, const char *pattern)
{
    for (const struct right *right = preset->items; right->pattern; right++)
        if (right->action == action && (!pattern || strcmp(right->pattern, pattern) == 0))
            return true;
    return false;
}

bool preset_publishes(const char *name)
{
    const struct preset *preset = preset_named(name);
    return preset && has_right(preset, ACTION_BRANCH, NULL);
}

bool preset_default_has(const struct right *right)
{
    return has_right(preset_named(NULL), right->action, right->pattern);
}

bool preset_takes_default(const char *name, enum action action)
{
    if (name && strcmp(name, "read-only") == 0)
        return action != ACTION_WRITE && action != ACTION_COMMIT && action != ACTION_BRANCH;
    return !name || strcmp(name, "none") != 0;
}

const char *const *preset_set_members(const char *name)
{
    const struct named_list *set = sets;
    while (strcmp(set->name, name + strlen("@")) != 0)
        set++;
    return set->items;
}

bool preset_set_has(const char *name, const char *pattern)
{
    return list_contains(preset_set_members(name), pattern);
}

bool preset_is_secret_name(const char *path)
{
    for (const char *const *member = preset_set_members(SET_SECRET_FILES); *member; member++)
        if (glob_path_matches(span_of(*member), span_of(path)))
            return true;
    return false;
}

json_t *preset_sets(void)
{
    json_t *definitions = json_object();
    for (size_t i = 0; i < COUNT(sets); i++) {
        json_t *members = json_array();
        for (const char *const *member = sets[i].items; *member; member++)
            json_array_append_new(members, json_bytes(*member));
        json_put(definitions, sets[i].name, members);
    }
    CLEANUP(strings_done) struct strings safe = {0};
    safe_add_patterns(&safe);
    json_put(definitions, "safe", json_from_strings(&safe));
    return definitions;
}
