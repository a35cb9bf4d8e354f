/* Shell lines and argument lists, and the decisions on them. */
#include <stdlib.h>

#include "base/text.h"
#include "policy/decide/chain.h"
#include "policy/pattern/match.h"
#include "policy/pattern/pattern.h"
#include "policy/shell/exec_pattern.h"
#include "tests/fuzz/fuzz.h"

static const struct site site = {.anchors = {"/home/me/repo", "/home/me"}};
static const struct site sandbox = {.anchors = {"/home/me/repo", "/home/me"}, .sandboxed = true};

/* For a bearer who may do anything but push, or remove a tree by force. */
static enum effect effect_of(const struct request *request)
{
    static struct policy *policy;
    struct error err;
    if (!policy)
        HOLDS(policy_parse(span_of("{\"rules\":[{\"effect\":\"allow\",\"actor\":\"*\","
                                   "\"action\":[\"exec\",\"write\"],\"resource\":\"@all\"}],"
                                   "\"sets\":{\"all\":[\"*\",\"/**\"]}}"),
                           &policy, &err) == 0);
    struct right items[] = {
        {EFFECT_ALLOW, ACTION_EXEC, NULL, "*"},
        {EFFECT_ALLOW, ACTION_WRITE, NULL, "/**"},
        {EFFECT_DENY, ACTION_EXEC, NULL, "git push *"},
        {EFFECT_DENY, ACTION_EXEC, NULL, "rm -rf *"},
    };
    struct rights rights = {.items = items, .count = COUNT(items)};
    struct chain chain = {.links = {{"id", "web", &rights}}, .count = 1, .home = "/home/me"};
    struct decision decision;
    chain_decide(&chain, policy, request, &decision);
    return decision.effect;
}

static void check_parts(const struct request *line)
{
    bool needs_allow = false;
    for (const struct request *part = line->parts; part < line->parts + line->part_count; part++) {
        needs_allow |= part->action == ACTION_EXEC && !part->implied;
        CLEANUP(string_free) char *pattern = match_pattern_for(part);
        HOLDS(!pattern || match_request(pattern, part));
    }
    HOLDS(needs_allow);
}

static void fuzz_line(const struct input *input)
{
    struct error err = {0};
    CLEANUP(request_done) struct request line = {0};
    if (!accepted(request_from_line(input->fields[0], &site, &line, &err), &err))
        return;
    check_parts(&line);
    HOLDS(effect_of(&line) != EFFECT_ASK);
    CLEANUP(request_done) struct request sandboxed = {0};
    HOLDS(request_from_line(input->fields[0], &sandbox, &sandboxed, &err) == 0);
    check_parts(&sandboxed);
    HOLDS(effect_of(&sandboxed) >= effect_of(&line));
}

/* Nothing that follows a denied command hides it. */
static void fuzz_line_after_denied(const struct input *input)
{
    struct error err = {0};
    CLEANUP(string_free) char *text = xconcat("git push origin\n", input->fields[0]);
    CLEANUP(request_done) struct request line = {0};
    if (accepted(request_from_line(text, &sandbox, &line, &err), &err))
        HOLDS(effect_of(&line) == EFFECT_DENY);
}

/* Nor does anything that comes before it, unless that makes it a here-document's text. */
static void fuzz_line_before_denied(const struct input *input)
{
    struct error err = {0};
    CLEANUP(string_free) char *text = xconcat(input->fields[0], "\n\ngit push origin");
    CLEANUP(request_done) struct request line = {0};
    if (accepted(request_from_line(text, &sandbox, &line, &err), &err))
        HOLDS(effect_of(&line) == EFFECT_DENY || strchr(text, '<'));
}

/* Quoted words are judged as the same words are when no shell reads them. */
static void fuzz_arguments(const struct input *input)
{
    CLEANUP(strings_done) struct strings argv = {0};
    CLEANUP(buf_done) struct buf text = {0};
    struct span rest = span_of(input->fields[0]);
    for (struct span word; span_next(&rest, ' ', &word);) {
        strings_add_span(&argv, word);
        buf_add_text(&text, argv.count > 1 ? " " : "''"); /* so the first is no keyword */
        text_shell_quote(&text, argv.items[argv.count - 1]);
    }
    struct error err = {0};
    CLEANUP(request_done) struct request direct = {0};
    CLEANUP(request_done) struct request quoted = {0};
    if (!accepted(request_from_argv(&argv, &site, &direct, &err), &err) ||
        !accepted(request_from_line(buf_text(&text), &site, &quoted, &err), &err))
        return;
    check_parts(&direct);
    HOLDS(effect_of(&quoted) <= effect_of(&direct));
}

/* Any pattern can be held against any line, and what it would allow, it denies. */
static void fuzz_pattern(const struct input *input)
{
    struct error err = {0};
    CLEANUP(string_free) char *pattern = NULL;
    CLEANUP(request_done) struct request line = {0};
    if (!accepted(pattern_normalize(ACTION_EXEC, input->fields[1], &pattern, &err), &err) ||
        !accepted(request_from_line(input->fields[0], &sandbox, &line, &err), &err))
        return;
    free(exec_pattern_warning(EFFECT_ALLOW, pattern));
    const struct command *command = &line.parts[0].command;
    bool is_plain = command->spellings.count == 1 && command->start_count > 0 &&
                    command->starts[0] == 0 &&
                    strcmp(command->spellings.items[0], command->plain) == 0;
    bool launches = command_may_launch(command, pattern);
    HOLDS(launches || !is_plain || !command_matches(command, pattern));
}

const struct parser parsers[] = {
    {'l', fuzz_line},      {'a', fuzz_line_after_denied}, {'b', fuzz_line_before_denied},
    {'w', fuzz_arguments}, {'p', fuzz_pattern},           {0},
};
