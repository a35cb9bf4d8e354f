#include "policy/import/commands.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/import/resources.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/match.h"
#include "policy/pattern/pattern.h"
#include "policy/shell/line.h"
#include "policy/shell/safe.h"

#define OPERATORS "|&;()`\n"
#define LINE_MAX_BYTES 4096
#define NOT_ONE_COMMAND "a pattern names one command's words, with no quotes or shell syntax"

void foreign_read_only(const struct foreign *rule, const char *list)
{
    struct span rest = span_of(list);
    for (struct span item; span_next(&rest, ',', &item);) {
        CLEANUP(string_free) char *pattern = span_dup(item);
        if (rule->ranking)
            ranking_add(rule->ranking, rule->draft,
                        (struct clause){rule->priority, EFFECT_ALLOW, pattern, .read_only = true});
        else
            draft_add_read_only(rule->draft, pattern);
    }
}

static bool matches_sample(const char *pattern, const char *filler)
{
    CLEANUP(buf_done) struct buf line = {0};
    for (const char *at = pattern; *at; at++) {
        if (*at == '*')
            buf_add_text(&line, filler);
        else
            buf_add(&line, at, *at == '\\' ? 2 : 1);
        at += *at == '\\';
    }
    struct error malformed;
    CLEANUP(request_done) struct request request = {0};
    if (request_make(ACTION_EXEC, buf_text(&line), NULL, &request, &malformed) < 0)
        return false;
    for (size_t i = 0; i < request.part_count; i++)
        if (request.parts[i].action == ACTION_EXEC && match_request(pattern, &request.parts[i]))
            return true;
    return false;
}

/* Asks the gate itself, so that this stays true as the gate changes. */
static bool can_match(const char *pattern)
{
    static const char *const fillers[] = {"x", "", "1 x", "x y", "-f x ]", "x.sh"};
    CLEANUP(string_free) char *program = xstrndup(pattern, strcspn(pattern, " "));
    if (line_never_understands(program))
        return false;
    struct error malformed;
    CLEANUP(string_free) char *normal = NULL;
    if (pattern_normalize(ACTION_EXEC, pattern, &normal, &malformed) < 0)
        return true; /* it is reported as malformed */
    for (size_t i = 0; i < COUNT(fillers); i++)
        if (matches_sample(normal, fillers[i]))
            return true;
    return false;
}

void foreign_command(const struct foreign *rule, const char *pattern)
{
    CLEANUP(string_free) char *escaped = xconcat(pattern[0] == '@' ? "\\" : "", pattern);
    if (rule->effect == EFFECT_ALLOW && !rule->inexact && !can_match(escaped))
        foreign_drop(rule, "it could match no command: it is shell grammar, has a wildcard or "
                           "expansion of the shell's, or runs what Writ cannot see in the line");
    else
        foreign_carry(rule, ACTION_EXEC, escaped);
}

/* A command or the target of a redirect, as a pattern. */
struct part {
    enum action action;
    char *pattern;
};

/* Takes a pattern apart roughly as a shell would the lines that it matches. */
struct splitter {
    const char *at;
    struct part best; /* the narrowest so far */
    size_t best_score;
    bool has_operator;
    bool has_quoted_gap; /* quotes hold a blank or a wildcard, so they matter */
};

static void splitter_done(struct splitter *splitter)
{
    string_free(&splitter->best.pattern);
}

/* Copies text without its quotes, up to one of `stops` that stands outside them. */
static void read_until(struct splitter *splitter, const char *stops, struct buf *out)
{
    const char *at = splitter->at;
    for (char quote = '\0'; *at && (quote || !strchr(stops, *at)); at++) {
        if (*at == '\\' && at[1]) {
            at++;
            splitter->has_quoted_gap |= *at != '*';
            buf_printf(out, "%s%c", strchr("*\\", *at) ? "\\" : "", *at);
        } else if (quote ? *at == quote : strchr("'\"", *at) != NULL) {
            quote = (char)(quote ? '\0' : *at);
            splitter->has_quoted_gap |= quote && (at[1] == quote || !strchr(at + 1, quote));
        } else {
            splitter->has_quoted_gap |= quote && strchr(" *", *at);
            buf_add(out, (unsigned char)*at < ' ' || *at == '\\' ? "*" : at, 1);
        }
    }
    splitter->at = at;
}

static bool covers_read_only(const char *pattern)
{
    CLEANUP(strings_done) struct strings safe = {0};
    safe_add_patterns(&safe);
    for (size_t i = 0; i < safe.count; i++)
        if (glob_text_matches(span_of(pattern), span_of(safe.items[i])))
            return true;
    return false;
}

/* A guess at how little else a deny of it would hold back. Zero if it names nothing. */
static size_t narrowness(struct part part)
{
    const char *text = part.pattern;
    size_t letters = 0;
    for (const char *at = text; *at; at++)
        letters += !strchr("* $", *at);
    if (part.action == ACTION_WRITE)
        return path_may_hold_worktree(text) || strcmp(text, "/dev/null") == 0 ? 0 : letters + 8;
    if (letters == 0 || covers_read_only(text))
        return letters > 0;
    return !strchr(text, '*') ? letters + GLOB_MAX_BYTES : text[0] == '*' ? 2 : letters + 2;
}

static void consider(struct splitter *splitter, enum action action, struct span text)
{
    CLEANUP(string_free) char *pattern = span_dup(span_trim(text));
    size_t score = narrowness((struct part){action, pattern});
    if (score <= splitter->best_score)
        return;
    string_free(&splitter->best.pattern);
    splitter->best = (struct part){action, TAKE(pattern)};
    splitter->best_score = score;
}

/* Such a word is grammar, so no command that Writ judges starts with it. */
static size_t keyword_len(const char *text, bool *has_command)
{
    static const char *const before_command[] = {"!",    "{",  "}",    "do",    "done", "elif",
                                                 "else", "fi", "then", "until", "if",   "while"};
    static const char *const before_words[] = {"case", "esac", "for", "function", "select"};
    struct span word = {text, strcspn(text, " *" OPERATORS)};
    for (size_t i = 0; i < COUNT(before_command); i++)
        if (span_equals(word, before_command[i]) && text[word.len] != '*')
            return word.len;
    for (size_t i = 0; i < COUNT(before_words); i++)
        *has_command &= !span_equals(word, before_words[i]) || text[word.len] == '*';
    return 0;
}

static void read_redirect(struct splitter *splitter)
{
    size_t len = strspn(splitter->at, "<>&|");
    bool writes = memchr(splitter->at, '>', len) && splitter->at[len - 1] != '&';
    splitter->at += len + strspn(splitter->at + len, " ");
    CLEANUP(buf_done) struct buf target = {0};
    read_until(splitter, " <>" OPERATORS, &target);
    if (writes)
        consider(splitter, ACTION_WRITE, buf_span(&target));
}

static void read_command(struct splitter *splitter)
{
    bool has_command = true;
    splitter->at += strspn(splitter->at, " ");
    size_t len = keyword_len(splitter->at, &has_command);
    splitter->has_operator |= len > 0 || !has_command;
    splitter->at += len;
    if (len > 0)
        return;

    CLEANUP(buf_done) struct buf words = {0};
    read_until(splitter, "<>" OPERATORS, &words);
    char next = *splitter->at;
    bool redirects = next && strchr("<>", next);
    while (words.len > 0 && strchr(redirects     ? "0123456789"
                                   : next == '(' ? "$"
                                                 : "",
                                   words.data[words.len - 1]))
        buf_truncate(&words, words.len - 1); /* the 2 of 2>&1 is no word */
    if (words.len > 0 && (redirects || (next && strchr("(`", next))))
        buf_add_char(&words, '*');
    if (has_command)
        consider(splitter, ACTION_EXEC, buf_span(&words));
    while (*splitter->at && strchr("<>", *splitter->at)) {
        read_redirect(splitter);
        read_until(splitter, "<>" OPERATORS, &words);
    }
    splitter->has_operator |= next != '\0';
    splitter->at += *splitter->at != '\0';
}

void foreign_line(const struct foreign *rule, const char *line)
{
    CLEANUP(string_free)
    char *bounded =
        xasprintf("%.*s%s", LINE_MAX_BYTES, line, strlen(line) > LINE_MAX_BYTES ? "*" : "");
    CLEANUP(splitter_done) struct splitter splitter = {.at = bounded};
    if (!bounded[strspn(bounded, "* ")] && strchr(bounded, '*')) {
        foreign_carry(rule, ACTION_EXEC, "*");
        return;
    }
    while (*splitter.at)
        read_command(&splitter);

    /* Every part of a line must pass, so holding back one of them holds back the line. */
    struct foreign part = *rule;
    bool expands = strchr(bounded, '$');
    if (!part.inexact && (splitter.has_operator || splitter.has_quoted_gap))
        part.inexact = NOT_ONE_COMMAND;
    if (!part.inexact && expands)
        part.inexact = "Writ takes a variable for any text";
    if (rule->effect == EFFECT_ALLOW && part.inexact)
        foreign_drop(rule, part.inexact);
    else if (!splitter.best.pattern)
        foreign_drop(rule, "it names shell syntax alone; Writ judges each command and each "
                           "redirect of a line by itself");
    else if (splitter.best.action == ACTION_WRITE)
        foreign_flat_path(&part, ACTION_WRITE, splitter.best.pattern);
    else
        foreign_command(&part, splitter.best.pattern);
}
