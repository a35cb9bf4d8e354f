#include "executor/frontend/approval_prompt.h"

#include <fcntl.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

/* Keys that were on their way when the question appeared are not meant for it. */
#define QUIET_MS 400

/* Nothing tells a running job that it has come to the foreground. */
#define FOREGROUND_CHECK_MS 200

/* Past these, the start of the text may have scrolled away. */
#define SCREEN_LINES 10
#define SCREEN_BYTES 600

#define LABEL "  %-11s"

struct prompt_choice {
    const char *word;
    struct prompt_answer answer;
};

/* Each list ends in a zero. */
static const struct prompt_choice choices_for_right[] = {
    {"yes", {"approve", NULL}}, {"no", {"deny", NULL}}, {0}};
static const struct prompt_choice choices_for_use[] = {
    {"once", {"approve", "once"}},   {"yes", {"approve", "once"}},
    {"token", {"approve", "token"}}, {"always", {"approve", "always"}},
    {"no", {"deny", NULL}},          {0},
};

static bool is_for_right(const json_t *approval)
{
    return json_is_string(json_object_get(approval, "right"));
}

static void add_member(struct buf *out, const json_t *object, const char *key)
{
    CLEANUP(string_free) char *text = json_to_bytes(json_object_get(object, key));
    text_escape(out, span_of(text ? text : ""));
}

static void add_row(struct buf *out, const char *label, const json_t *approval, const char *key)
{
    if (!json_is_string(json_object_get(approval, key)))
        return;
    buf_printf(out, LABEL, label);
    add_member(out, approval, key);
    buf_add_char(out, '\n');
}

/* Each line has a bar before it, so that the text cannot pass for one of our own rows. */
static void add_quoted(struct buf *out, const json_t *approval, const char *key)
{
    CLEANUP(string_free) char *text = json_to_bytes(json_object_get(approval, key));
    struct span whole = span_of(text ? text : "");
    size_t lines = 0;
    for (struct span rest = whole, line; span_next(&rest, '\n', &line); lines++) {
        buf_add_text(out, "  | ");
        text_escape(out, line);
        buf_add_char(out, '\n');
    }
    if (lines > SCREEN_LINES || whole.len > SCREEN_BYTES)
        buf_printf(out, LABEL "%zu bytes in %zu line%s: read it from its start, above\n", "long",
                   whole.len, lines, lines == 1 ? "" : "s");
}

static void add_heading(struct buf *out, const json_t *approval)
{
    buf_add_text(out, "approval ");
    add_member(out, approval, "id");
    buf_add_text(out, ": ");
}

void approval_describe(struct buf *out, const json_t *approval)
{
    add_heading(out, approval);
    add_member(out, approval, "actor");
    if (is_for_right(approval)) {
        buf_add_text(out, " asks to be granted a right\n");
        add_quoted(out, approval, "right");
        add_row(out, "it says", approval, "justification");
        add_row(out, "repository", approval, "repo");
        add_row(out, "worktree", approval, "worktree");
        return;
    }
    buf_add_text(out, " asks for ");
    add_member(out, approval, "action");
    buf_add_char(out, '\n');
    add_quoted(out, approval, "resource");
    add_row(out, "repository", approval, "repo");
    add_row(out, "worktree", approval, "worktree");
    add_row(out, "directory", approval, "directory");
    if (json_is_string(json_object_get(approval, "backend")))
        add_row(out, "sandbox", approval, "backend");
    else if (strcmp(json_peek_text(approval, "action"), "exec") == 0 &&
             !json_is_true(json_object_get(approval, "sandboxed")))
        buf_printf(out, LABEL "none\n", "sandbox");
    add_row(out, "because", approval, "reason");
}

void approval_describe_answer(struct buf *out, const json_t *approval)
{
    const json_t *answer = json_object_get(approval, "answer");
    if (is_for_right(approval) && strcmp(json_peek_text(approval, "state"), "used") == 0)
        buf_add_text(out, "granted");
    else
        add_member(out, approval, "state");
    if (strcmp(json_peek_text(approval, "state"), "approved") == 0) {
        buf_add_text(out, strcmp(json_peek_text(approval, "scope"), "token") ? " " : " for its ");
        add_member(out, approval, "scope");
    }
    if (json_is_string(json_object_get(answer, "token"))) {
        buf_add_text(out, " by ");
        add_member(out, answer, "actor");
    }
    if (json_is_string(json_object_get(answer, "reason"))) {
        buf_add_text(out, ": ");
        add_member(out, answer, "reason");
    }
    buf_add_char(out, '\n');
}

void approval_describe_outcome(struct buf *out, const json_t *approval)
{
    add_heading(out, approval);
    approval_describe_answer(out, approval);
}

bool prompt_open(struct prompt *prompt, json_t *approval)
{
    if (tcgetsid(STDIN_FILENO) != getsid(0) || tcgetsid(STDERR_FILENO) != getsid(0))
        return false;
    /* A description of its own, so that reads need not block and the caller's stay as they are. */
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal < 0)
        return false;
    *prompt = (struct prompt){PROMPT_HIDDEN, terminal, .approval = json_incref(approval)};
    return true;
}

/* A terminal that is not taking lines is in the hands of another program, such as an agent. */
static bool has_keyboard(const struct prompt *prompt)
{
    struct termios modes;
    return tcgetpgrp(prompt->terminal) == getpgrp() && tcgetattr(prompt->terminal, &modes) == 0 &&
           (modes.c_lflag & ICANON);
}

static void settle(struct prompt *prompt)
{
    tcflush(prompt->terminal, TCIFLUSH);
    prompt->stage = PROMPT_SETTLING;
    prompt->quiet_until_ms = clock_steady_ms() + QUIET_MS;
}

static void show(struct prompt *prompt)
{
    CLEANUP(buf_done) struct buf text = {0};
    approval_describe(&text, prompt->approval);
    text_print(stderr, "writ: %s", buf_text(&text));
    settle(prompt);
}

static void put_question(struct prompt *prompt)
{
    CLEANUP(buf_done) struct buf question = {0};
    if (is_for_right(prompt->approval)) {
        /* Named again, since the asker's own words have come between. */
        buf_add_text(&question, "Grant ");
        add_member(&question, prompt->approval, "right");
        buf_add_text(&question, " for as long as this token lasts? [y/N] ");
    } else {
        text_print(stderr,
                   "  o  once, as shown\n"
                   "  t  for as long as this token lasts, in any worktree, directory or sandbox\n"
                   "  a  always, for every token of %s in this repository\n"
                   "  n  no\n",
                   json_peek_text(prompt->approval, "actor"));
        buf_add_text(&question, "Allow it? [o/t/a/N] ");
    }
    tcflush(prompt->terminal, TCIFLUSH);
    fputs(buf_text(&question), stderr);
    prompt->stage = PROMPT_ASKING;
}

int prompt_watch(struct prompt *prompt, struct pollfd *source)
{
    *source = (struct pollfd){-1, POLLIN, 0};
    if (prompt->stage == PROMPT_CLOSED)
        return -1;
    if (!has_keyboard(prompt)) {
        prompt_hide(prompt);
        return FOREGROUND_CHECK_MS;
    }
    if (prompt->stage == PROMPT_HIDDEN)
        show(prompt);
    else if (prompt->stage == PROMPT_SETTLING && clock_steady_ms() >= prompt->quiet_until_ms)
        put_question(prompt);
    source->fd = prompt->terminal;
    return prompt->stage == PROMPT_SETTLING ? clock_timeout_ms(prompt->quiet_until_ms)
                                            : FOREGROUND_CHECK_MS;
}

static struct prompt_answer answer_named(const struct prompt_choice *choices, struct span word)
{
    if (word.len == 0)
        word = span_of("no");
    for (size_t i = 0; choices[i].word; i++)
        if ((word.len == 1 || word.len == strlen(choices[i].word)) &&
            strncasecmp(word.data, choices[i].word, word.len) == 0)
            return choices[i].answer;
    return (struct prompt_answer){0};
}

struct prompt_answer prompt_read(struct prompt *prompt, const struct pollfd *source)
{
    struct prompt_answer none = {0};
    if (prompt->stage <= PROMPT_HIDDEN || !source->revents || !has_keyboard(prompt))
        return none;
    if (prompt->stage == PROMPT_SETTLING) {
        settle(prompt);
        return none;
    }
    char line[64];
    ssize_t len = read(prompt->terminal, line, sizeof(line));
    if (len < 0)
        return none;
    if (len == 0)
        fputc('\n', stderr);
    struct prompt_answer answer =
        answer_named(is_for_right(prompt->approval) ? choices_for_right : choices_for_use,
                     span_trim((struct span){line, (size_t)len}));
    /* What follows an answer is the command's, and what follows nonsense is more of it. */
    if (answer.verb)
        prompt->stage = PROMPT_HIDDEN;
    else
        settle(prompt);
    return answer;
}

void prompt_hide(struct prompt *prompt)
{
    if (prompt->stage != PROMPT_CLOSED)
        prompt->stage = PROMPT_HIDDEN;
}

void prompt_close(struct prompt *prompt)
{
    if (prompt->stage == PROMPT_CLOSED)
        return;
    if (prompt->stage > PROMPT_HIDDEN && has_keyboard(prompt)) {
        tcflush(prompt->terminal, TCIFLUSH);
        fputc('\n', stderr);
    }
    fd_close(&prompt->terminal);
    json_free(&prompt->approval);
    prompt->stage = PROMPT_CLOSED;
}
