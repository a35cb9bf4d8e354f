/*
 * The commands that a line spells out anywhere, even inside quotes. Where a shell may evaluate a
 * value, or may read the line otherwise than the parser did, any of them could run.
 */
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/shell/walk.h"

#define SEPARATORS ";&|(){}`\n"
#define DROPPED "'\"\\" HOLES

static void examine(struct shell_walk *walk, struct phrase words)
{
    invocation_start(&(struct invocation){.walk = walk}, words, true);
}

/* In NAME=VALUE, the value may be the start of a command. */
static void examine_values(struct shell_walk *walk, struct words *words)
{
    for (size_t i = 0; i < words->count && walk_spend(walk, 0); i++) {
        struct word *word = &words->items[i];
        char *whole = word->text;
        char *sign = strchr(whole, '=');
        if (!sign || whole[0] == '-')
            continue;
        word->text = sign + 1 + (sign[1] == '!');
        examine(walk, (struct phrase){word, words->count - i});
        word->text = whole;
    }
}

static void examine_fragment(struct shell_walk *walk, struct span fragment, bool is_captured)
{
    CLEANUP(words_done) struct words words = {0};
    for (struct span piece; span_next(&fragment, ' ', &piece);) {
        CLEANUP(string_free) char *text = span_dup(piece);
        if (text[0])
            *APPEND(words.items, words.count) = word_literal(text);
    }
    struct phrase rest = {words.items, words.count};
    while (strchr(phrase_text(rest, 0), '=') ||
           word_listed(" ! if then elif else while until do ", phrase_text(rest, 0)))
        rest = phrase_from(rest, 1);
    examine(walk, rest);
    if (is_captured && word_listed(" echo printf ", phrase_text(rest, 0)))
        examine(walk, phrase_from(rest, 1));
    examine_values(walk, &words);
}

bool mentions_find(const char *text, const char *home, struct command *out)
{
    CLEANUP(line_done) struct line found = {0};
    CLEANUP(walk_done) struct shell_walk walk = {.line = &found, .home = home};
    CLEANUP(buf_done) struct buf fragment = {0};
    for (const char *next = text; *next && walk_spend(&walk, 0); next++) {
        if (text_starts_with(next, "\\\n")) {
            next++;
        } else if (strchr(SEPARATORS, *next)) {
            examine_fragment(&walk, buf_span(&fragment), strchr("|)`", *next));
            buf_truncate(&fragment, 0);
        } else if (!strchr(DROPPED, *next)) {
            buf_add(&fragment, *next == '\t' ? " " : next, 1);
        }
    }
    for (size_t i = 0; i < found.command_count; i++) {
        *APPEND(out->mentions, out->mention_count) = found.commands[i].command;
        found.commands[i].command = (struct command){0};
    }
    return walk_spend(&walk, 0);
}
