#include "git/repo/signing.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/text.h"
#include "git/repo/optional.h"

/* By these a signing program finds its agent, and a place to ask for a passphrase. */
static const char *const signers_variables[] = {"GNUPGHOME",
                                                "GPG_TTY",
                                                "SSH_AUTH_SOCK",
                                                "SSH_ASKPASS",
                                                "SSH_ASKPASS_REQUIRE",
                                                "DISPLAY",
                                                "WAYLAND_DISPLAY",
                                                "XAUTHORITY",
                                                "XDG_RUNTIME_DIR",
                                                "DBUS_SESSION_BUS_ADDRESS",
                                                "TERM",
                                                "USER",
                                                "WSL_INTEROP"};

enum { ID, TREE, PARENTS, NAME, EMAIL, DATE, MESSAGE, FIELDS };

int signing_is_wanted(const struct git *host, bool *out, struct error *err)
{
    CLEANUP(string_free) char *value = NULL;
    if (git_ask(host, GIT_ARGS("config", "--type=bool", "commit.gpgsign"), &value, err) < 0)
        return -1;
    *out = optional_equal(value, "true");
    return 0;
}

/* Appends the fields of each commit that only `tip` has, parents first. `spared` may be NULL. */
static int list_commits(const struct git *git, const char *tip, const char *base,
                        const char *spared, struct strings *out, struct error *err)
{
    CLEANUP(buf_done) struct buf listing = {0};
    if (git_run(git,
                GIT_ARGS("rev-list", "--reverse", "--topo-order", "--no-commit-header",
                         "--date=raw", "--encoding=UTF-8",
                         "--format=%H%x00%T%x00%P%x00%an%x00%ae%x00%ad%x00%B%x00", tip, "--not",
                         base, spared),
                (struct git_io){.output = &listing}, err) < 0)
        return -1;
    struct span rest = buf_span(&listing);
    for (struct span field; span_next(&rest, '\0', &field);)
        strings_add_span(out, out->count % FIELDS == ID ? span_trim(field) : field);
    return 0;
}

/* What a commit shares with its copy. */
static char *likeness(char *const commit[], const char *parents)
{
    return xconcat(commit[TREE], " ", parents, " ", commit[DATE], " ", commit[MESSAGE]);
}

static int copy(struct git *git, char *const commit[], const struct strings *parents, bool signs,
                char **out, struct error *err)
{
    CLEANUP(strings_done) struct strings words = {0};
    STRINGS_ADD(&words, "commit-tree", signs ? "--gpg-sign" : "--no-gpg-sign", commit[TREE]);
    for (size_t i = 0; i < parents->count; i++)
        STRINGS_ADD(&words, "-p", parents->items[i]);
    CLEANUP(string_free) char *date = xconcat("@", commit[DATE]);
    manifest_set_variable(&git->manifest, "GIT_AUTHOR_NAME", commit[NAME]);
    manifest_set_variable(&git->manifest, "GIT_AUTHOR_EMAIL", commit[EMAIL]);
    manifest_set_variable(&git->manifest, "GIT_AUTHOR_DATE", date);
    CLEANUP(buf_done) struct buf id = {0};
    if (git_run(git, (const char *const *)words.items,
                (struct git_io){.input = span_of(commit[MESSAGE]), .output = &id}, err) < 0)
        return -1;
    *out = span_dup(span_trim(buf_span(&id)));
    return 0;
}

/* Copies each commit if `signs`, and otherwise those that `known` lacks and whose parents move. */
static int copy_all(struct git *git, const char *base, const char *spared, const struct refs *known,
                    bool signs, struct rewrite *rewrite, struct error *err)
{
    CLEANUP(strings_done) struct strings fields = {0};
    CLEANUP(map_done) struct map copies = {0};
    CLEANUP(refs_done) struct refs earlier = rewrite->origins;
    rewrite->origins = (struct refs){0};
    git_set(git, "i18n.commitEncoding", "UTF-8");
    if (list_commits(git, rewrite->tip, base, spared, &fields, err) < 0)
        return -1;
    for (size_t at = 0; at + FIELDS <= fields.count; at += FIELDS) {
        char *const *commit = &fields.items[at];
        CLEANUP(strings_done) struct strings parents = {0};
        struct span rest = span_of(commit[PARENTS]);
        for (struct span id; span_next(&rest, ' ', &id) && id.len > 0;) {
            CLEANUP(string_free) char *parent = span_dup(id);
            const char *moved = map_text(&copies, parent);
            strings_add(&parents, moved ? moved : parent);
        }
        CLEANUP(string_free) char *joined = strings_join(&parents, " ");
        CLEANUP(string_free) char *key = likeness(commit, joined);
        CLEANUP(string_free) char *made = xstrdup_optional(refs_get(known, key));
        if (!made && (signs || strcmp(joined, commit[PARENTS]) != 0)) {
            if (copy(git, commit, &parents, signs, &made, err) < 0)
                return error_wrap(err, "the commit %.12s", commit[ID]);
            rewrite_inherit(rewrite, made, commit[ID], &earlier);
        }
        map_set_text(&copies, commit[ID], made);
        optional_set(&rewrite->tip, made ? made : commit[ID]);
    }
    return 0;
}

int signing_find_copies(struct git *host, const char *base, struct rewrite *rewrite,
                        struct error *err)
{
    CLEANUP(strings_done) struct strings fields = {0};
    CLEANUP(refs_done) struct refs known = {0};
    if (list_commits(host, base, rewrite->tip, NULL, &fields, err) < 0)
        return -1;
    for (size_t at = 0; at + FIELDS <= fields.count; at += FIELDS) {
        char *const *commit = &fields.items[at];
        CLEANUP(string_free) char *key = likeness(commit, commit[PARENTS]);
        refs_add(&known, key, commit[ID]);
    }
    refs_sort(&known);
    return known.count == 0 ? 0 : copy_all(host, base, NULL, &known, false, rewrite, err);
}

int signing_sign(struct git *host, const char *branch, const char *base, struct rewrite *rewrite,
                 struct error *err)
{
    for (size_t i = 0; i < COUNT(signers_variables); i++)
        if (getenv(signers_variables[i]))
            manifest_set_variable(&host->manifest, signers_variables[i],
                                  getenv(signers_variables[i]));
    host->may_prompt = true;
    CLEANUP(string_free) char *upstreams = xconcat("--remotes=*/", refs_short_name(branch));
    if (copy_all(host, base, upstreams, &(struct refs){0}, true, rewrite, err) < 0)
        return error_wrap(err, "commit.gpgsign is set, and signing failed");
    return 0;
}
