#include "cli/approvals/decider.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "cli/kit/process.h"

#define REASON_MAX_BYTES 1000

/* A file and not a pipe, so that a decider that does not read cannot hold us up. */
static int make_input(const json_t *approval, int *out, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    json_write(&text, approval);
    buf_add_char(&text, '\n');
    if ((*out = memfd_create("approval", MFD_CLOEXEC)) < 0)
        return error_errno(err, "cannot prepare its input");
    if (fd_write_all(*out, buf_span(&text), err) < 0)
        return -1;
    return lseek(*out, 0, SEEK_SET) < 0 ? error_errno(err, "cannot prepare its input") : 0;
}

static int run_decider(const struct decider *decider, const json_t *approval, struct buf *out,
                       struct error *err)
{
    CLEANUP(fd_close) int input = -1;
    if (make_input(approval, &input, err) < 0)
        return -1;
    CLEANUP(string_free) char *id = xasprintf("WRIT_APPROVAL=%s", json_peek_text(approval, "id"));
    struct process_options options = {.program = decider->words.items[0],
                                      .words = decider->words.items,
                                      .variable = id,
                                      .log_fd = STDERR_FILENO,
                                      .input_fd = input};
    return process_capture(options, decider->timeout_ms, out, err);
}

static int read_answer(struct span text, struct decider_answer *out, struct error *err)
{
    static const char *const keys[] = {"decision", "scope", "reason", NULL};
    CLEANUP(json_free) json_t *value = NULL;
    if (span_trim(text).len == 0)
        return error_set(err, ERR_USAGE, "it printed nothing");
    if (json_parse(text, &value, err) < 0 || json_expect_keys(value, keys, err) < 0 ||
        json_get_text(value, "scope", OPTIONAL, &out->scope, err) < 0 ||
        json_get_text(value, "reason", OPTIONAL, &out->reason, err) < 0)
        return error_wrap(err, "its answer");
    const char *decision = json_peek_text(value, "decision");
    out->allows = strcmp(decision, "allow") == 0;
    if (!out->allows && strcmp(decision, "deny") != 0)
        return error_set(err, ERR_USAGE, "its \"decision\" must be \"allow\" or \"deny\"");
    return 0;
}

void decider_consult(const struct decider *decider, const json_t *approval,
                     struct decider_answer *out)
{
    struct error err;
    CLEANUP(buf_done) struct buf text = {0};
    if (run_decider(decider, approval, &text, &err) < 0 ||
        read_answer(buf_span(&text), out, &err) < 0) {
        decider_answer_done(out);
        out->reason = xasprintf("the decider failed: %s", err.message);
    }
    if (out->reason && strlen(out->reason) > REASON_MAX_BYTES)
        memcpy(out->reason + REASON_MAX_BYTES - 3, "...", sizeof("..."));
}

void decider_answer_done(struct decider_answer *answer)
{
    answer->allows = false;
    string_free(&answer->scope);
    string_free(&answer->reason);
}
