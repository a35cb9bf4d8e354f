#include "executor/session/place.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/system/channel.h"
#include "base/system/unix_socket.h"
#include "base/version.h"
#include "git/repo/stamp.h"

#define ENDED "ended"
#define DIRECTORY "directory"
#define WORKTREE "worktree"
#define NOTE_MAX_BYTES 16384
#define OUTLINE_PATIENCE_MS 100

char *session_place(const char *writ_home, const char *token_id, const char *name,
                    const char *outer_run)
{
    struct stamp stamp;
    stamp_start(&stamp);
    /* Another version may speak otherwise. */
    for (const char *const *part = LIST(WRIT_VERSION, token_id, name, outer_run); *part; part++)
        stamp_add_text(&stamp, *part);
    CLEANUP(string_free) char *key = stamp_finish(&stamp);
    return xconcat(writ_home, "/" SESSIONS "/", key);
}

char *session_name_in(const char *start, const char *place)
{
    struct stamp stamp;
    stamp_start(&stamp);
    stamp_add_text(&stamp, place);
    CLEANUP(string_free) char *key = stamp_finish(&stamp);
    return xasprintf("%s-%.12s", start, key);
}

bool session_connect(const char *place, int *channel, int *outline)
{
    struct error not_up;
    CLEANUP(string_free) char *path = path_join(place, SESSION_SOCKET);
    int ends[2];
    if ((*channel = unix_socket_connect(path, &not_up)) < 0)
        return false;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
        channel_send_fds(*channel, "outline", NULL, &ends[1], 1);
        fd_close(&ends[1]);
        *outline = ends[0];
    }
    return true;
}

void session_fetch_outline(const char *place, struct outline *out)
{
    CLEANUP(fd_close) int channel = -1;
    CLEANUP(fd_close) int outline = -1;
    if (session_connect(place, &channel, &outline) && outline >= 0 &&
        poll(&(struct pollfd){outline, POLLIN, 0}, 1, OUTLINE_PATIENCE_MS) > 0)
        outline_receive(outline, out);
}

static void write_note(const char *place, const char *name, struct span text)
{
    struct error ignored;
    CLEANUP(string_free) char *path = path_join(place, name);
    if (text.len == 0 || file_replace(path, text, FILE_CACHED, &ignored) < 0)
        unlink(path);
}

static bool read_note(const char *place, const char *name, struct buf *out)
{
    struct error missing;
    CLEANUP(string_free) char *path = path_join(place, name);
    return file_read(path, NOTE_MAX_BYTES, out, &missing) == 0 && out->len > 0;
}

void session_note_worktree(const char *place, const char *repo, const char *name, const char *root)
{
    CLEANUP(buf_done) struct buf note = {0};
    buf_printf(&note, "%s%c%s%c%s/.git", repo, '\0', name, '\0', root);
    write_note(place, WORKTREE, buf_span(&note));
}

bool session_has_worktree(const char *place, const char *repo, const char *name)
{
    CLEANUP(buf_done) struct buf note = {0};
    if (!read_note(place, WORKTREE, &note))
        return false;
    struct span rest = buf_span(&note);
    struct span piece;
    return span_next(&rest, '\0', &piece) && span_equals(piece, repo) &&
           span_next(&rest, '\0', &piece) && span_equals(piece, name) && rest.len > 0 &&
           access(rest.data, F_OK) == 0;
}

void session_note_end(const char *place, const char *reason)
{
    write_note(place, ENDED, span_of(reason));
}

char *session_take_end(const char *place)
{
    CLEANUP(buf_done) struct buf reason = {0};
    if (!read_note(place, ENDED, &reason))
        return NULL;
    write_note(place, ENDED, span_of(""));
    return buf_take(&reason);
}

void session_keep_directory(const char *place, const char *callers, const char *kept)
{
    CLEANUP(buf_done) struct buf note = {0};
    if (kept)
        buf_printf(&note, "%s%c%s", callers ? callers : "", '\0', kept);
    write_note(place, DIRECTORY, buf_span(&note));
}

char *session_kept_directory(const char *place, const char *callers)
{
    CLEANUP(buf_done) struct buf note = {0};
    if (!read_note(place, DIRECTORY, &note) || strcmp(note.data, callers ? callers : "") != 0)
        return NULL;
    size_t at = strlen(note.data) + 1;
    return at < note.len && note.data[at] == '/' ? xstrdup(note.data + at) : NULL;
}
