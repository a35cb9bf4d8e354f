#include "git/keyed/ledger.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "git/keyed/filter.h"
#include "git/repo/stamp.h"

#define TOKEN_ID_MAX_BYTES 256

static char *place_of(const struct worktree *worktree, enum ledger_fact fact, const char *path,
                      const char *id)
{
    struct stamp stamp;
    stamp_start(&stamp);
    stamp_add_text(&stamp, path);
    stamp_add_text(&stamp, id);
    CLEANUP(string_free) char *name = stamp_finish(&stamp);
    return xasprintf("%s/keyed/%d-%s", worktree->layout.state, (int)fact, name);
}

char *ledger_product(const char *filter, const char *id)
{
    return xconcat(filter, " ", id);
}

int ledger_note(const struct worktree *worktree, enum ledger_fact fact, const char *path,
                const char *id, const char *token, struct error *err)
{
    if (ledger_has(worktree, fact, path, id, token))
        return 0;
    CLEANUP(string_free) char *place = place_of(worktree, fact, path, id);
    CLEANUP(string_free) char *directory = path_parent(place);
    if (directory_make(directory, err) < 0)
        return -1;
    return file_replace(place, span_of(token ? token : ""), FILE_CACHED, err);
}

bool ledger_has(const struct worktree *worktree, enum ledger_fact fact, const char *path,
                const char *id, const char *token)
{
    struct error absent;
    CLEANUP(string_free) char *place = place_of(worktree, fact, path, id);
    CLEANUP(buf_done) struct buf noted = {0};
    return file_read(place, TOKEN_ID_MAX_BYTES, &noted, &absent) == 0 &&
           (!token || span_equals(buf_span(&noted), token));
}

int ledger_note_forms(const struct worktree *worktree, struct span plaintext, const char *stored_id,
                      struct error *err)
{
    /* An empty file is no copy of anything. */
    CLEANUP(string_free) char *id = NULL;
    if (plaintext.len > 0 && (keyed_identify(worktree, plaintext, &id, err) < 0 ||
                              ledger_note(worktree, LEDGER_PLAINTEXT, NULL, id, NULL, err) < 0))
        return -1;
    return ledger_note(worktree, LEDGER_CIPHERTEXT, NULL, stored_id, NULL, err);
}
