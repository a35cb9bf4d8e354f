#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/home.h"
#include "cli/kit/autostart.h"
#include "cli/kit/output.h"
#include "cli/kit/process.h"
#include "cli/kit/verb.h"

#define OUTCOME_MAX_BYTES ((size_t)64 << 20)

static const struct flag flags[] = {
    {"--keys", FLAG_TEXT, "keep|revoke", "for keys that may have been revoked since the backup"},
    {"--replace", FLAG_SWITCH, NULL, "set aside another installation that has this home"},
    {0},
};

static int start_writd(const struct arguments *arguments, int output, pid_t *out, struct error *err)
{
    CLEANUP(string_free) char *home = NULL;
    if (home_of_writ(&home, err) < 0)
        return -1;
    CLEANUP(string_free) char *variable = xasprintf("WRIT_HOME=%s", home);
    CLEANUP(strings_done) struct strings words = {0};
    strings_adopt(&words, autostart_find_writd());
    strings_adopt(&words, xasprintf("--restore=%s", arguments->operands.items[0]));
    if (arguments_have(arguments, "--keys"))
        strings_adopt(&words, xasprintf("--keys=%s", arguments_text(arguments, "--keys")));
    if (arguments_have(arguments, "--replace"))
        strings_add(&words, "--replace");
    struct process_options options = {words.items[0], words.items, variable,
                                      .log_fd = STDERR_FILENO, .output_fd = output};
    return process_start(&options, out, err);
}

/* `writ` never opens the database. In a session of its own, writd is not cut short by Ctrl-C. */
static int run_writd(const struct arguments *arguments, json_t **out, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");
    CLEANUP(fd_close) int reader = ends[0];
    pid_t child = 0;
    int result = start_writd(arguments, ends[1], &child, err);
    close(ends[1]);
    CLEANUP(buf_done) struct buf text = {0};
    if (result < 0 || fd_read_all(reader, OUTCOME_MAX_BYTES, &text, err) < 0)
        return -1;
    waitpid(child, NULL, 0);
    if (json_parse(buf_span(&text), out, err) < 0)
        return error_set(err, ERR_SYSTEM, "writd ended without saying whether it restored");
    CLEANUP(string_free) char *message = json_to_bytes(json_object_get(*out, "message"));
    return message ? error_set(err, error_code_named(json_peek_text(*out, "error")), "%s", message)
                   : 0;
}

static void print_each(const json_t *outcome, const char *key, const char *what)
{
    const json_t *list = json_object_get(outcome, key);
    for (size_t i = 0; i < json_array_size(list); i++)
        output_line(stdout, "%s: %s", what, json_string_value(json_array_get(list, i)));
}

static void print_outcome(const json_t *outcome)
{
    const char *known = json_peek_text(outcome, "known");
    CLEANUP(buf_done) struct buf when = {0};
    time_format(&when, output_number(outcome, "created_at"));
    printf("Restored the backup of %s, with policy version %" PRId64 ".\n"
           "Of its live tokens, %" PRId64 " still work and %" PRId64 " ended.\n",
           buf_text(&when), output_number(outcome, "policy_version"),
           output_number(outcome, "tokens_kept"), output_number(outcome, "tokens_revoked"));
    if (json_peek_text(outcome, "unreadable")[0])
        output_line(stdout, "The old database is unreadable: %s",
                    json_peek_text(outcome, "unreadable"));
    if (strcmp(known, "database") != 0)
        puts("Without the old database any token may have been revoked, so mint new ones.");
    if (strcmp(known, "nothing") == 0)
        puts("Actors that were blocked after the backup are not known: block them again.");
    print_each(outcome, "keys_revoked", "Revoked key");
    print_each(outcome, "actors_blocked", "Still blocked");
    CLEANUP(string_free) char *undo_set = json_to_bytes(json_object_get(outcome, "replaced"));
    if (undo_set)
        output_line(stdout, "What it replaced is in %s.", undo_set);
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *keys = arguments_text(arguments, "--keys");
    if (keys && strcmp(keys, "keep") != 0 && strcmp(keys, "revoke") != 0)
        return error_set(err, ERR_USAGE, "--keys is keep or revoke");
    if (!arguments->operands.items[0][0])
        return error_set(err, ERR_USAGE, "the path is empty");
    CLEANUP(json_free) json_t *outcome = NULL;
    if (run_writd(arguments, &outcome, err) < 0)
        return -1;
    if (!output_json(arguments, outcome))
        print_outcome(outcome);
    if (strcmp(json_peek_text(outcome, "server"), "failed") != 0)
        return STATUS_DONE;
    output_line(stderr, "writ: the server has not started again; see its log");
    return STATUS_UNREACHABLE;
}

const struct verb verb_server_restore = {
    .name = "server restore",
    .summary = "Go back to a backup, without undoing any revocation",
    .details = "It works on $WRIT_HOME, and keeps what it replaces there. A running server pauses\n"
               "and starts again. If the old database is lost, every token ends.\n",
    .examples = "writ server restore ~/backups/writ-2026-03-01\n",
    .syntax = {"PATH", 1, 1, .flags = {flags}},
    .host_only = true,
    .run = run,
};
