#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/project/consent.h"
#include "cli/project/draft.h"
#include "cli/worktree/repo_context.h"
#include "project/trust.h"

static const struct flag flags[] = {
    {"--yes", FLAG_SWITCH, NULL, "trust the hosts that it names without being asked"},
    {0},
};

/* A file that has this very text is let be, so that a second try can answer the question. */
static int create(const char *checkout, const char *path, struct span text, struct error *err)
{
    CLEANUP(fd_close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd >= 0 && fd_write_all(fd, text, err) < 0) {
        unlink(path);
        return error_wrap(err, "%s", path);
    }
    if (fd >= 0)
        return 0;
    if (errno != EEXIST)
        return error_errno(err, "cannot write %s", path);
    CLEANUP(buf_done) struct buf there = {0};
    if (project_read(checkout, &there, err) == 0 && span_equals(text, buf_text(&there)))
        return 0;
    return error_set(err, ERR_CONFLICT,
                     "%s exists, and is left as it is; `writ trust` trusts it, or remove it to "
                     "start again",
                     path);
}

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(string_free) char *checkout = NULL;
    CLEANUP(string_free) char *writ_home = NULL;
    CLEANUP(json_free) json_t *draft = NULL;
    CLEANUP(strings_done) struct strings notes = {0};
    if (consent_locate(arguments, &checkout, &writ_home, err) < 0 ||
        draft_make(checkout, &draft, &notes, err) < 0)
        return -1;

    CLEANUP(string_free) char *path = path_join(checkout, PROJECT_FILE);
    CLEANUP(buf_done) struct buf text = {0};
    json_write_pretty(&text, draft);
    if (create(checkout, path, buf_span(&text), err) < 0)
        return -1;
    consent_show(path, buf_span(&text));
    for (size_t i = 0; i < notes.count; i++)
        output_line(stderr, "writ: warning: %s", notes.items[i]);
    if (json_object_get(json_object_get(draft, "setup"), "allow") &&
        consent_ask(arguments, "Let its setup reach these hosts?", err) < 0)
        return error_wrap(err, "wrote " PROJECT_FILE);
    if (trust_give(checkout, writ_home, buf_span(&text), err) < 0)
        return -1;

    CLEANUP(json_free)
    json_t *result = json_pack("{s:o, s:b, s:O, s:o}", "path", json_bytes(path), "trusted", true,
                               "project", draft, "warnings", json_from_strings(&notes));
    if (!output_json(arguments, result))
        output_line(stdout, "written and trusted: %s", path);
    return STATUS_DONE;
}

const struct verb verb_init = {
    .name = "init",
    .summary = "Write a writ.json from the repository's lock files and build files",
    .details = "It knows npm, pnpm, yarn, uv, pip, Go, Cargo, CMake and Make. It trusts what it\n"
               "wrote, and asks first if that allows any host. It replaces no file.\n",
    .examples = "writ init\n",
    .syntax = {"", 0, 0, .flags = {flags, repo_flags}},
    .host_only = true,
    .run = run,
};
