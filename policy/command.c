#include "policy/command.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "policy/glob.h"
#include "policy/shell/syntax.h"

/* In `marked`, it replaces the space after a word that may come any number of times. */
#define REPEATS FIRST_MARK

static void add_keeping_apart(struct buf *out, const char *word)
{
    size_t start = out->len;
    buf_add_text(out, word[0] ? word : " ");
    for (char *space = out->data + start; (space = strchr(space, ' '));)
        *space = COMMAND_INNER_SPACE;
}

void command_add_spelling(struct command *command, const struct word *words, size_t count)
{
    struct buf spelling = {0};
    for (size_t i = 0; i < count; i++) {
        buf_add_text(&spelling, i > 0 ? " " : "");
        add_keeping_apart(&spelling, words[i].text);
    }
    strings_adopt(&command->spellings, buf_take(&spelling));
}

void command_set_words(struct command *command, const struct word *words, size_t count,
                       size_t programs)
{
    struct buf plain = {0};
    CLEANUP(buf_done) struct buf marked = {0};
    for (size_t i = 0; i < count; i++) {
        const char *text = words[i].text;
        if (!text[0])
            continue;
        buf_add_text(&plain, plain.len > 0 ? " " : "");
        /* Before the program, a hole is an assigned value or an option's. */
        bool known = word_is_literal(&words[i]) || i + 1 == programs;
        if (i < programs && known)
            *APPEND(command->starts, command->start_count) = plain.len;
        if (i < programs && path_name(text) != text && !strpbrk(path_name(text), HOLES))
            *APPEND(command->starts, command->start_count) =
                plain.len + (size_t)(path_name(text) - text);
        buf_add_text(&plain, text);
        add_keeping_apart(&marked, text);
        buf_add_char(&marked, words[i].repeats ? REPEATS : ' ');
    }
    command->plain = buf_take(&plain);
    if (strpbrk(command->plain, HOLES))
        command->marked = buf_take(&marked);
}

struct span command_bare_pattern(struct span pattern)
{
    if (pattern.len > 2 && memcmp(pattern.data + pattern.len - 2, " *", 2) == 0)
        pattern.len -= 2;
    return pattern;
}

static bool matches_from(const char *pattern, const char *text, const size_t *starts, size_t count)
{
    struct span whole = span_of(pattern);
    struct span bare = command_bare_pattern(whole);
    struct span line = span_of(text);
    return glob_text_matches_from(whole, line, starts, count) ||
           (bare.len < whole.len && glob_text_matches_from(bare, line, starts, count));
}

bool command_matches(const struct command *command, const char *pattern)
{
    const size_t start = 0;
    for (size_t i = 0; i < command->spellings.count; i++)
        if (matches_from(pattern, command->spellings.items[i], &start, 1))
            return true;
    return strcmp(pattern, "*") == 0;
}

/*
 * A pattern as a machine whose state is a set: bit n means that n of its bytes are matched. The end
 * of a pattern too long for that counts as a star, which can only make an ask or deny hold more.
 */
#define MACHINE_MAX_BYTES 62

struct machine {
    uint64_t expects[UINT8_MAX + 1]; /* for each byte, the states that it takes one further */
    uint64_t stars;                  /* the states that any byte leaves as they are */
    uint64_t accepting;
    uint64_t all;
};

static void machine_build(const char *pattern, struct machine *machine)
{
    struct span bare = command_bare_pattern(span_of(pattern));
    uint64_t state = 1;
    const char *byte = pattern;
    for (; *byte && state < UINT64_C(1) << MACHINE_MAX_BYTES; byte++) {
        if (byte == bare.data + bare.len)
            machine->accepting |= state;
        if (*byte == '*') {
            machine->stars |= state;
            continue;
        }
        byte += *byte == '\\' && byte[1];
        machine->expects[(unsigned char)*byte] |= state;
        state <<= 1;
    }
    machine->stars |= *byte ? state : 0;
    machine->accepting |= state;
    machine->all = state | (state - 1);
    machine->expects[COMMAND_INNER_SPACE] = machine->expects[' '];
}

/* Every state that some text leads to, by passing only the states in `open`. */
static uint64_t run_on(uint64_t states, uint64_t open)
{
    return states | (((states & open) + open) ^ open);
}

static uint64_t machine_step(const struct machine *machine, uint64_t states, char byte, bool alone)
{
    uint64_t any = machine->all >> 1;
    /* Text beside a hole makes it part of a name, so only after a star does it match a space. */
    uint64_t before_star = (machine->stars & -machine->stars) - 1;
    if (byte == HOLE_WORDS || (byte == HOLE_TEXT && alone))
        return run_on(states, any);
    if (byte == HOLE_TEXT)
        return run_on(states, any & ~(machine->expects[' '] & before_star));
    return (states & machine->expects[(unsigned char)byte]) << 1 | (states & machine->stars);
}

/* From the states before the space that leads to a word, to those after the word. */
static uint64_t machine_read(const struct machine *machine, const struct command *command,
                             uint64_t states, struct span word, size_t *next_start)
{
    size_t offset = (size_t)(word.data - command->marked);
    states = machine_step(machine, states, ' ', false);
    for (size_t i = 0; i < word.len; i++) {
        if (*next_start < command->start_count && command->starts[*next_start] <= offset + i) {
            states |= 1;
            ++*next_start;
        }
        states = machine_step(machine, states, word.data[i], word.len == 1);
    }
    return states;
}

static bool may_become(const struct command *command, const char *pattern)
{
    struct machine machine = {0};
    machine_build(pattern, &machine);
    uint64_t states = 0;
    size_t next_start = 0;
    for (const char *next = command->marked; *next;) {
        struct span word = {next, strcspn(next, (char[]){' ', REPEATS, '\0'})};
        bool repeats = next[word.len] == REPEATS;
        bool may_vanish = repeats || strspn(next, (char[]){HOLE_WORDS, '\0'}) == word.len;
        uint64_t before = may_vanish ? states : 0;
        states = before | machine_read(&machine, command, states, word, &next_start);
        while (repeats && states != before) {
            before = states;
            states |= machine_read(&machine, command, states, word, &next_start);
        }
        if (states == 0 && next_start == command->start_count)
            return false;
        next += word.len + 1;
    }
    return states & machine.accepting;
}

/* Spares building a machine for most of the rules of a large policy. */
static bool may_start_alike(const struct command *command, const char *pattern)
{
    for (size_t i = 0; i < command->start_count; i++) {
        char first = command->marked[command->starts[i]];
        if (first == pattern[0] || (unsigned char)first < ' ')
            return true;
    }
    return pattern[0] == '*' || pattern[0] == '\\';
}

bool command_may_launch(const struct command *command, const char *pattern)
{
    if (command->doubt)
        return true;
    if (command->marked)
        return may_start_alike(command, pattern) && may_become(command, pattern);
    return matches_from(pattern, command->plain, command->starts, command->start_count);
}

bool command_is_indexable(const struct command *command)
{
    return !command->doubt && !command->marked && command->spellings.count <= 1 &&
           command->start_count > 0;
}

void command_done(struct command *command)
{
    strings_done(&command->spellings);
    free(command->plain);
    free(command->starts);
    free(command->marked);
    *command = (struct command){0};
}
