/* git: its options before the subcommand, and the ways in which it runs other commands. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/name.h"
#include "policy/shell/walk.h"

static const struct wrapper global_options = {
    "git",
    " -P -p --no-pager --paginate --bare --no-replace-objects --no-optional-locks --no-advice "
    "--no-lazy-fetch --literal-pathspecs --glob-pathspecs --noglob-pathspecs --icase-pathspecs ",
    " -C -c --git-dir --work-tree --namespace --attr-source ",
    .operands = 0,
};

/* Many settings name a command, so only these are understood. */
static bool is_inert_setting(const char *setting)
{
    static const char *const starts[] = {
        "user.",
        "author.",
        "committer.",
        "color.",
        "advice.",
        "status.",
        "init.defaultbranch=",
        "commit.gpgsign=",
        "tag.gpgsign=",
        "core.quotepath=",
        "core.autocrlf=",
        "core.filemode=",
        "pull.rebase=",
        "safe.directory=",
        "gc.auto=",
        "merge.conflictstyle=",
        "diff.renames=",
        "diff.noprefix=",
        "protocol.file.allow=",
    };
    for (size_t i = 0; i < COUNT(starts); i++)
        if (strncasecmp(setting, starts[i], strlen(starts[i])) == 0)
            return true;
    return word_listed(" core.pager=cat core.pager= core.editor=true sequence.editor=true "
                       "sequence.editor=: core.fsmonitor=false ",
                       setting);
}

/* Only an alias gives a subcommand another name. */
static enum reach reach_of_options(const struct invocation *call)
{
    for (size_t i = 1; i < call->rest.count; i++)
        if (strcasestr(phrase_text(call->rest, i), "alias."))
            return REACH_ANYTHING;
    return REACH_MENTIONS;
}

/* Whether allows may look past the options too. */
static bool check_options(const struct invocation *call, size_t end)
{
    bool harmless = true;
    bool inert = true;
    for (size_t i = 1; i < end; i++) {
        const char *option = call->rest.words[i].text;
        inert &=
            !text_starts_with(option, "-c") || is_inert_setting(phrase_text(call->rest, i + 1));
        harmless &= word_listed(" -C -P --no-pager --no-optional-locks ", option);
        i += word_listed(global_options.valued, option);
    }
    if (!inert)
        walk_note_doubt(call->walk, reach_of_options(call),
                        "git -c with a setting that could name a command");
    return harmless;
}

/* Options whose value is a script. A long one may be cut short. */
static const struct script_option {
    const char *subcommands;
    char letter;
    const char *name;
} script_options[] = {
    {" rebase ", 'x', "--exec"},
    {" difftool ", 'x', "--extcmd"},
    {" grep ", 'O', "--open-files-in-pager"},
    {" clone ", 'u', "--upload-pack"},
    {" clone ", 'c', "--config"},
    {" fetch pull ls-remote ", 0, "--upload-pack"},
    {" push ", 0, "--receive-pack"},
    {" push archive ", 0, "--exec"},
};

static bool names_option(const struct script_option *option, const struct word *word)
{
    const char *text = word->text;
    size_t len = strcspn(text, "=" HOLES);
    if (!text_starts_with(text, "--"))
        return text[0] == '-' && option->letter && strchr(text, option->letter);
    return (len > 2 || text[len]) && strncmp(text, option->name, len) == 0;
}

static void examine_script_options(const struct invocation *call, struct phrase words)
{
    for (size_t i = 0; i < COUNT(script_options); i++) {
        const struct script_option *option = &script_options[i];
        if (!word_listed(option->subcommands, phrase_text(words, 0)))
            continue;
        for (size_t j = 1; j < words.count; j++) {
            if (word_listed(" -x --exec ", words.words[j].text) && j + 1 < words.count)
                walk_script(call, (struct phrase){&words.words[++j], 1}, false);
            else if (names_option(option, &words.words[j]))
                walk_doubt(call->walk, "an option of git that names a command");
        }
    }
}

/*
 * One word is a script. Of several, a shell reads only the first, and the rest are its arguments.
 */
static void start_in_submodules(const struct invocation *call, struct phrase words)
{
    const char *first = phrase_text(words, 0);
    if (words.count <= 1)
        walk_script(call, words, false);
    else if (first[strspn(first, NAME_ALNUM "_./-")])
        walk_doubt(call->walk, "a script with arguments for git submodule foreach");
    else
        invocation_start(call, words, false);
}

static void examine_alias(const struct invocation *call, const char *value)
{
    walk_doubt_mildly(call->walk, "a new alias for git");
    bool is_script = value[0] == '!';
    CLEANUP(string_free)
    char *script = xconcat(is_script ? "" : "git ", value + is_script, " \"$@\"");
    walk_later(call, script);
}

static void examine_subcommand(struct invocation *call, struct phrase words)
{
    const char *name = phrase_text(words, 0);
    call->plain = false;
    if (words.count > 1 && !word_is_literal(&words.words[0]))
        walk_doubt(call->walk, "an expansion in git's subcommand");
    examine_script_options(call, words);
    if (word_listed(" filter-branch for-each-repo ", name))
        walk_doubt(call->walk, "an option of git that names a command");
    if (strcmp(name, "bisect") == 0 && words.count > 1 && word_may_be(&words.words[1], "run"))
        invocation_start(call, phrase_from(words, 2), false);

    for (size_t i = 1; i < words.count; i++) {
        const struct word *word = &words.words[i];
        if (strcmp(name, "config") == 0 && i + 1 < words.count &&
            (strncasecmp(word->text, "alias.", 6) == 0 || !word_is_literal(word)))
            examine_alias(call, phrase_text(words, i + 1));
        if (strcmp(name, "submodule") != 0 || !word_may_be(word, "foreach"))
            continue;
        while (phrase_text(words, i + 1)[0] == '-')
            i++;
        start_in_submodules(call, phrase_from(words, i + 1));
        return;
    }
}

void git_examine(struct invocation *call)
{
    bool dashed = strcmp(call->name, "git") != 0;
    size_t end = dashed ? 0 : wrapper_options_end(&global_options, call->rest);
    if (!dashed && end == 0) {
        if (call->rest.count > 2 || !word_is_literal(&call->rest.words[1]))
            walk_note_doubt(call->walk, reach_of_options(call),
                            "git with these options, or an expansion, before its subcommand");
        return;
    }
    bool harmless = check_options(call, end) && !dashed && call->name == call->rest.words[0].text;

    CLEANUP(word_done) struct word subcommand = {0};
    if (dashed)
        subcommand = word_literal(call->name + strlen("git-"));
    struct phrase after = phrase_from(call->rest, end);
    struct word *words = xcalloc(after.count + 1, sizeof(*words));
    words[0] = (struct word){.text = "git", .source = "git"};
    for (size_t i = 0; i < after.count; i++)
        words[i + 1] = dashed && i == 0 ? subcommand : after.words[i];
    struct phrase bare = {words, after.count + 1};
    if (end != 1)
        invocation_respell(call, bare, harmless);
    examine_subcommand(call, phrase_from(bare, 1));
    free(words);
}
