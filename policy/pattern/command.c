#include "policy/pattern/command.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/option_match.h"

/* In `marked`, it replaces the space after a word that may come any number of times.
 * Two of them follow a word that may be left out. */
#define REPEATS FIRST_MARK

/* In `operands`, it stands for the program. */
#define PROGRAM "_"

/* With more keys, trying each rule once is the cheaper way. */
#define MAX_KEYS 16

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
        /* Among several, a word with a hole in its name is a value, or is left to a doubt. */
        bool known = word_is_literal(&words[i]) ||
                     (i + 1 == programs && (i == 0 || !strpbrk(path_name(text), HOLES)));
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

void command_set_options(struct command *command, const struct word *words, size_t count,
                         size_t program)
{
    struct call_options read = {0};
    options_read(path_name(words[program].text), words + program + 1, count - program - 1, &read);
    if (read.option_count == 0) {
        options_done(&read);
        return;
    }
    command->options = xmalloc(sizeof(read));
    *command->options = read;
    for (size_t i = 0; i <= program; i++)
        if (words[i].text[0])
            command->program_end += (command->program_end > 0) + strlen(words[i].text);

    struct buf operands = {0};
    buf_add_text(&operands, PROGRAM " ");
    for (size_t i = 0; i < read.operand_count; i++) {
        const struct operand *operand = &read.operands[i];
        /* An expansion after an option is taken for its value, as in `kubectl -n "$x" get`. */
        if (!operand->text[0] || (operand->optional && strpbrk(operand->text, HOLES)))
            continue;
        add_keeping_apart(&operands, operand->text);
        buf_add_char(&operands, operand->repeats || operand->optional ? REPEATS : ' ');
        if (operand->optional)
            buf_add_char(&operands, REPEATS);
    }
    command->operands = buf_take(&operands);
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

/* Words that are kept apart, and the ascending offsets in them at which a pattern may start. */
struct marked {
    const char *text;
    const size_t *starts;
    size_t start_count;
};

/* From the states before the space that leads to a word, to those after the word. */
static uint64_t machine_read(const struct machine *machine, const struct marked *marked,
                             uint64_t states, struct span word, size_t *next_start)
{
    size_t offset = (size_t)(word.data - marked->text);
    states = machine_step(machine, states, ' ', false);
    for (size_t i = 0; i < word.len; i++) {
        if (*next_start < marked->start_count && marked->starts[*next_start] <= offset + i) {
            states |= 1;
            ++*next_start;
        }
        states = machine_step(machine, states, word.data[i], word.len == 1);
    }
    return states;
}

static bool may_become(const struct marked *marked, const char *pattern)
{
    struct machine machine = {0};
    machine_build(pattern, &machine);
    uint64_t states = 0;
    size_t next_start = 0;
    for (const char *next = marked->text; *next;) {
        struct span word = {next, strcspn(next, (char[]){' ', REPEATS, '\0'})};
        bool optional = next[word.len] == REPEATS && next[word.len + 1] == REPEATS;
        bool repeats = next[word.len] == REPEATS && !optional;
        bool may_vanish =
            repeats || optional || strspn(next, (char[]){HOLE_WORDS, '\0'}) == word.len;
        uint64_t before = may_vanish ? states : 0;
        states = before | machine_read(&machine, marked, states, word, &next_start);
        while (repeats && states != before) {
            before = states;
            states |= machine_read(&machine, marked, states, word, &next_start);
        }
        if (states == 0 && next_start == marked->start_count)
            return false;
        next += word.len + 1 + optional;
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

static bool operands_match(const struct command *command, const char *pattern)
{
    const size_t start = 0;
    if (strpbrk(command->operands, (char[]){HOLE_TEXT, HOLE_WORDS, REPEATS, '\0'}))
        return may_become(&(struct marked){command->operands, &start, 1}, pattern);
    CLEANUP(string_free) char *text = xstrndup(command->operands, strlen(command->operands) - 1);
    return matches_from(pattern, text, &start, 1);
}

/* The pattern must name the program as the command does, with or without what stands before it. */
static bool matches_by_options(const struct command *command, const char *pattern)
{
    for (size_t i = 0; i < command->start_count; i++) {
        size_t len = command->program_end - command->starts[i];
        const char *program = command->plain + command->starts[i];
        if (*program == HOLE_TEXT && len <= 2) /* any one program */
            len = strcspn(pattern, " ");
        else if (strncmp(pattern, program, len) != 0)
            continue;
        if (pattern[len] != ' ')
            continue;
        CLEANUP(buf_done) struct buf operands = {0};
        buf_add_text(&operands, PROGRAM);
        if (option_match(command->options, pattern + len + 1, &operands) &&
            operands_match(command, operands.data))
            return true;
    }
    return false;
}

bool command_may_launch(const struct command *command, const char *pattern)
{
    for (size_t i = 0; i < command->mention_count; i++)
        if (command_may_launch(&command->mentions[i], pattern))
            return true;
    if (command->doubt)
        return !command->bounded;
    if (command->options && matches_by_options(command, pattern))
        return true;
    const struct marked marked = {command->marked, command->starts, command->start_count};
    if (command->marked)
        return may_start_alike(command, pattern) && may_become(&marked, pattern);
    return matches_from(pattern, command->plain, command->starts, command->start_count);
}

struct span command_pattern_key(struct span head)
{
    for (size_t i = 0; i + 1 < head.len; i++)
        if (head.data[i] == ' ' && strchr("-+:", head.data[i + 1]))
            return (struct span){head.data, i};
    return head;
}

/* With the optional operands whose bits are set in `kept`. */
static void add_operands(struct buf *key, const struct call_options *options, size_t kept)
{
    for (size_t i = 0; i < options->operand_count && key->len <= GLOB_MAX_BYTES; i++) {
        const struct operand *operand = &options->operands[i];
        if (operand->text[0] && (!operand->optional || kept % 2)) {
            buf_add_char(key, ' ');
            buf_add_text(key, operand->text);
        }
        kept >>= operand->optional;
    }
}

bool command_each_key(const struct command *command, void (*see)(void *context, const char *key),
                      void *context)
{
    const struct call_options *options = command->options;
    size_t readings = 1;
    for (size_t i = 0; options && i < options->operand_count && readings <= MAX_KEYS; i++)
        readings <<= options->operands[i].optional;
    if (command->doubt || command->marked || command->spellings.count > 1 ||
        command->start_count == 0 || command->start_count * readings > MAX_KEYS)
        return false;

    CLEANUP(buf_done) struct buf key = {0};
    for (size_t i = 0; i < command->start_count; i++) {
        const char *program = command->plain + command->starts[i];
        see(context, program);
        for (size_t kept = 0; options && kept < readings; kept++) {
            buf_truncate(&key, 0);
            buf_add(&key, program, command->program_end - command->starts[i]);
            add_operands(&key, options, kept);
            see(context, key.data);
        }
    }
    return true;
}

void command_done(struct command *command)
{
    strings_done(&command->spellings);
    free(command->plain);
    free(command->starts);
    free(command->marked);
    if (command->options)
        options_done(command->options);
    free(command->options);
    free(command->operands);
    for (size_t i = 0; i < command->mention_count; i++)
        command_done(&command->mentions[i]);
    free(command->mentions);
    *command = (struct command){0};
}
