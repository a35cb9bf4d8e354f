/* The policy that the first start installs. */
#include <stdlib.h>

#include "policy/document/policy.h"
#include "policy/pattern/name.h"
#include "policy/rules/rule.h"

/* Lists are words with a space between them. */
static const struct default_rule {
    const char *effect;
    const char *actor;
    const char *actions;
    const char *resources;
    const char *reason;
    const char *files;
} default_rules[] = {
    {"allow", ACTOR_ADMIN, "admin", "*", NULL, NULL},
    {"allow", "*", "exec branch worktree net listen env team sandbox secret tool delegate force",
     "*", NULL, NULL},
    {"allow", "*", "read write", "** ~/** /**", NULL, NULL},
    {"allow", "*", "commit", "**", NULL, NULL},
    {"deny", "*", "read",
     "~/.ssh ~/.gnupg ~/.aws ~/.azure ~/.config/gcloud ~/.kube ~/.docker/config.json "
     "~/.config/gh ~/.config/glab-cli ~/.git-credentials ~/.config/git/credentials ~/.netrc "
     "~/.npmrc ~/.pypirc ~/.cargo/credentials ~/.cargo/credentials.toml ~/.gem/credentials "
     "~/.pgpass ~/.vault-token ~/.terraform.d/credentials.tfrc.json ~/.password-store "
     "~/.local/share/keyrings ~/.claude/.credentials.json ~/.codex/auth.json "
     "~/.gemini/oauth_creds.json ~/.config/writ",
     "a credential store", NULL},
    {"deny", "*", "read",
     "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh/ssh_host_*_key "
     "/etc/ssl/private /etc/writ/writd.env /etc/writ/tls",
     "the host's own secrets", NULL},
    {"deny", "*", "read", SET_SECRET_FILES, "your own copies of these files hold secrets",
     FILES_PERSONAL},
    {"deny", "*", "branch", "main master", "work lands on a branch of its own and is then merged",
     NULL},
    {"deny", "*", "write", SET_OBEYED_FILES, "tools outside the sandbox run or obey these files",
     NULL},
    {"deny", "*", "write",
     "~/.profile ~/.bashrc ~/.bash_profile ~/.bash_login ~/.bash_logout ~/.zshenv ~/.zprofile "
     "~/.zshrc ~/.zlogin ~/.config/fish ~/.gitconfig ~/.config/git ~/.config/systemd "
     "~/.config/autostart ~/.claude ~/.claude.json ~/.codex ~/.gemini ~/.cursor",
     "shells, git and agents outside the sandbox run or obey these files", NULL},
};

static json_t *word_or_list(const char *text)
{
    CLEANUP(strings_done) struct strings words = {0};
    struct span rest = span_of(text);
    for (struct span word; span_next(&rest, ' ', &word);)
        strings_add_span(&words, word);
    return words.count == 1 ? json_bytes(text) : json_from_strings(&words);
}

struct policy *policy_default(void)
{
    json_t *rules = json_array();
    for (size_t i = 0; i < COUNT(default_rules); i++) {
        const struct default_rule *rule = &default_rules[i];
        json_array_append_new(rules,
                              json_pack("{ss ss so so ss* ss*}", "effect", rule->effect, "actor",
                                        rule->actor, "action", word_or_list(rule->actions),
                                        "resource", word_or_list(rule->resources), "files",
                                        rule->files, "reason", rule->reason));
    }
    CLEANUP(json_free) json_t *document = json_pack("{so}", "rules", rules);
    struct policy *policy = NULL;
    struct error err;
    if (policy_from_json(document, &policy, &err) < 0)
        abort();
    return policy;
}
