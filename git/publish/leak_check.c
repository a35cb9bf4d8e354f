#include "git/publish/leak_check.h"

#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "git/keyed/filter.h"
#include "git/keyed/ledger.h"
#include "git/repo/optional.h"
#include "git/repo/real_refs.h"

const char *leak_check_path(const struct worktree *worktree, const char *path)
{
    return strcasecmp(path_name(path), ".gitattributes") == 0 && keyed_any_locked_or_not(worktree)
               ? "it says which files are encrypted, so only you can change it, on the host"
               : NULL;
}

static void add_paths(const struct changes *changes, struct strings *out)
{
    for (size_t i = 0; i < changes->count; i++)
        strings_add(out, changes->items[i].path);
}

/* Notes the encrypted files, which git may have moved without its filter. Lists the others' ids. */
static int note_files(const struct worktree *worktree, const struct changes *files,
                      const struct refs *encrypted, struct strings *public, struct error *err)
{
    for (const struct change *file = files->items; file < files->items + files->count; file++) {
        const char *filter =
            text_starts_with(file->new, "100") ? refs_get(encrypted, file->path) : NULL;
        const char *id = entry_id(file->new);
        CLEANUP(buf_wipe) struct buf plaintext = {0};
        if (!filter)
            strings_add(public, id);
        else if (keyed_has(worktree, filter) &&
                 !ledger_has(worktree, LEDGER_CIPHERTEXT, NULL, id, NULL) &&
                 (keyed_decrypt_blob(worktree, filter, file->path, id, &plaintext, err) < 0 ||
                  ledger_note_forms(worktree, buf_span(&plaintext), id, err) < 0))
            return error_wrap(err, "cannot decrypt %s to look for copies of it", file->path);
    }
    strings_sort_unique(public);
    return 0;
}

static int judge(const struct worktree *worktree, const struct change *change, const char *filter,
                 const struct strings *public, const char **reason, struct error *err)
{
    const char *id = entry_id(change->new);
    if (!filter) {
        if (!strings_sorted_contain(public, id) &&
            (ledger_has(worktree, LEDGER_PLAINTEXT, NULL, id, NULL) ||
             ledger_has(worktree, LEDGER_CIPHERTEXT, NULL, id, NULL)))
            *reason = "it is a copy of an encrypted file, at a path that is not encrypted";
        return 0;
    }
    CLEANUP(string_free) char *product = ledger_product(filter, id);
    bool known = ledger_has(worktree, LEDGER_ENCRYPTED, change->path, product, NULL);
    if (!known && keyed_is_in_history(worktree, change->path, id, &known, err) < 0)
        return -1;
    if (!known)
        *reason =
            keyed_has(worktree, filter)
                ? "it must be encrypted, and the filter did not make this content for it"
                : "it must be encrypted, and the host has no key; run `git-crypt unlock` there";
    return 0;
}

int leak_check(const struct worktree *worktree, const struct git *git,
               const struct proposal *proposal, const struct changes *changes,
               struct faults *faults, struct error *err)
{
    if (changes->count == 0 || !keyed_any_locked_or_not(worktree))
        return 0;
    CLEANUP(changes_done) struct changes files = {0};
    CLEANUP(strings_done) struct strings paths = {0};
    CLEANUP(strings_done) struct strings commits = {0};
    CLEANUP(head_done) struct head main_head = {0};
    if (real_refs_head(&worktree->checkouts, worktree->common, &main_head, err) < 0)
        return -1;
    const char *const trusted[] = {proposal->old, faults->anchor, proposal->base, main_head.commit};
    for (size_t i = 0; i < COUNT(trusted); i++)
        if (trusted[i] && !strings_contain(&commits, trusted[i]))
            strings_add(&commits, trusted[i]);
    if (changes_between(git, NULL, proposal->old, &files, err) < 0)
        return -1;
    add_paths(&files, &paths);
    add_paths(changes, &paths);
    strings_sort_unique(&paths);

    /* What only a later commit encrypts would be decrypted there, or after the next update. */
    CLEANUP(refs_done) struct refs encrypted = {0};
    CLEANUP(strings_done) struct strings public = {0};
    for (size_t i = 0; i < commits.count; i++)
        if (keyed_select(worktree, commits.items[i], &paths, &encrypted, err) < 0)
            return -1;
    if (note_files(worktree, &files, &encrypted, &public, err) < 0)
        return -1;
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        const char *reason = NULL;
        /* A link or a submodule with a blob's id would put that in the path's history too. */
        if (!entry_is_absent(change->new) &&
            judge(worktree, change, refs_get(&encrypted, change->path), &public, &reason, err) < 0)
            return -1;
        if (reason)
            faults_add(faults, change->commit, change->path, reason);
    }
    return 0;
}
