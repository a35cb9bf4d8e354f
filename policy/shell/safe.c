#include "policy/shell/safe.h"

#include <string.h>

#include "base/text.h"
#include "policy/shell/sed.h"

/* With commas between them. No option makes one of these write or run anything unjudged. */
static const char always_safe[] =
    "[ *,basename *,cat *,cd *,cmp *,comm *,command -v *,cut *,df *,diff *,dirname *,du *,echo *,"
    "false,grep *,head *,id *,jq *,ls *,md5sum *,nl *,nproc,od *,paste *,printf *,pwd *,"
    "readlink *,realpath *,rev *,seq *,sha256sum *,sleep *,stat *,tac *,tail *,test *,tr *,true,"
    "uname *,wc *,which *,whoami,xargs *,date,date -u,"
    "git status *,git rev-parse *,git ls-files *,git ls-tree *,git merge-base *,git describe *,"
    "git branch,git branch -a,git branch -r,git branch -v,git branch -vv,"
    "git branch --show-current,git remote,git remote -v,git tag,git stash list,git worktree list";

static bool uniq_has_output(const struct word *words, size_t count);

#define GIT_DIFF_OPTIONS "--output --ext-diff --textconv"

static const struct guarded {
    const char *pattern;
    const char *letters; /* the short options that write or run something */
    const char *names;   /* the long ones, which may be cut short */
    bool (*is_unsafe)(const struct word *words, size_t count);
} guarded[] = {
    {"date +*", "s", "--set", NULL},
    {"file *", "CzZ", "--compile --uncompress-noreport", NULL},
    {"find *", "", "-delete -fls -fprint -fprint0 -fprintf", NULL},
    {"rg *", "z", "--pre --hostname-bin --search-zip", NULL},
    {"sed -n *", "", "", sed_does_more_than_print},
    {"sort *", "oT", "--output --compress-program --temporary-directory", NULL},
    {"tree *", "oR", "", NULL},
    {"uniq *", "", "", uniq_has_output},
    {"git blame *", "", GIT_DIFF_OPTIONS, NULL},
    {"git diff *", "", GIT_DIFF_OPTIONS, NULL},
    {"git grep *", "O", "--open-files-in-pager --textconv", NULL},
    {"git log *", "", GIT_DIFF_OPTIONS, NULL},
    {"git rev-list *", "", GIT_DIFF_OPTIONS, NULL},
    {"git shortlog *", "", GIT_DIFF_OPTIONS, NULL},
    {"git show *", "", GIT_DIFF_OPTIONS, NULL},
};

static bool uniq_has_output(const struct word *words, size_t count)
{
    size_t files = 0;
    for (size_t i = 1; i < count; i++) {
        const char *text = words[i].text;
        if (!word_is_single(&words[i]) || (word_may_be(&words[i], "--") && i + 1 < count))
            return true;
        files += files > 0 || text[0] != '-' || !text[1] || !word_is_literal(&words[i]);
    }
    return files > 1;
}

void safe_add_patterns(struct strings *out)
{
    struct span rest = span_of(always_safe);
    for (struct span pattern; span_next(&rest, ',', &pattern);)
        strings_add_span(out, pattern);
    for (size_t i = 0; i < COUNT(guarded); i++)
        strings_add(out, guarded[i].pattern);
}

static bool is_unsafe_option(const struct guarded *entry, const struct word *word)
{
    const char *text = word->text;
    size_t len = strcspn(text, "=");
    if (!word_may_start(word, "-") || (!entry->letters[0] && !entry->names[0]))
        return false;
    if (strcspn(text, HOLES) < len || strchr(text, HOLE_WORDS))
        return true;
    if (text[1] != '-' && strpbrk(text, entry->letters))
        return true;
    struct span rest = span_of(entry->names);
    for (struct span name; span_next(&rest, ' ', &name);)
        if (len > 2 && len <= name.len && memcmp(text, name.data, len) == 0)
            return true;
    return false;
}

/* Whether the words start as the pattern does, up to its star. */
static bool is_for(const struct guarded *entry, const struct word *words, size_t count)
{
    const char *rest = entry->pattern;
    for (size_t i = 0; i < count && text_starts_with(rest, words[i].text); i++) {
        const char *space = strchr(rest, ' ');
        if (space != rest + strlen(words[i].text))
            return false;
        rest = space + 1;
        if (!strchr(rest, ' '))
            return true;
    }
    return false;
}

const char *safe_barred_pattern(const struct word *words, size_t count)
{
    for (const struct guarded *entry = guarded; entry < guarded + COUNT(guarded); entry++) {
        if (!is_for(entry, words, count))
            continue;
        /* After an option, "--" may be that option's value. To find it ends nothing. */
        for (size_t i = 1; i < count; i++) {
            if (strcmp(words[i].text, "--") == 0 && !word_may_start(&words[i - 1], "-") &&
                word_is_single(&words[i - 1]) && !text_starts_with(entry->pattern, "find"))
                break;
            if (is_unsafe_option(entry, &words[i]))
                return entry->pattern;
        }
        return entry->is_unsafe && entry->is_unsafe(words, count) ? entry->pattern : NULL;
    }
    return NULL;
}
