#include "policy/pattern/compare.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "policy/pattern/glob.h"
#include "policy/pattern/host.h"
#include "policy/pattern/match.h"
#include "policy/pattern/secret_route.h"

/* One search: the first pattern against the others. */
struct pattern_search {
    const struct comparison *comparison;
    enum goal goal;
    const char *first;
    const char *const *others;
    size_t other_count;
};

static bool is_path(const struct pattern_search *question)
{
    return action_syntax(question->comparison->action) == SYNTAX_PATH;
}

/* The pattern as it applies in `space`, without its anchor, or NULL. It may live in *scratch. */
static const char *view(const struct pattern_search *question, const char *pattern,
                        enum path_space space, char **scratch)
{
    if (question->comparison->action == ACTION_SECRET)
        return *scratch = secret_route_to_path(pattern);
    if (!is_path(question))
        return pattern;
    enum path_space own = match_space(pattern);
    const char *body = match_unanchored(pattern, own);
    const char *home = question->comparison->home;
    if (home && space == PATH_HOME)
        return NULL;
    if (home && own == PATH_HOME && space == PATH_ABSOLUTE) {
        CLEANUP(string_free) char *escaped = glob_escape(home);
        *scratch = path_join(escaped, body);
        return *scratch + 1;
    }
    return own == space || match_floats(pattern) ? body : NULL;
}

static bool heads_agree(struct span head, const char *pattern)
{
    struct span other = match_head(pattern);
    return memcmp(head.data, other.data, head.len < other.len ? head.len : other.len) == 0;
}

/* The pattern with an "x" for each wildcard, which reads better than a shortest example. */
static char *sample(const struct pattern_search *question, const char *pattern)
{
    struct buf text = {0};
    for (const char *byte = pattern; *byte; byte++) {
        if (*byte == '*' || (*byte == '?' && is_path(question))) {
            buf_add_char(&text, 'x');
            byte += byte[0] == '*' && byte[1] == '*';
        } else {
            byte += *byte == '\\';
            buf_add_char(&text, *byte);
        }
    }
    return buf_take(&text);
}

static void add_anchored(struct buf *example, enum path_space space, const char *path)
{
    if (space == PATH_ABSOLUTE)
        buf_add_char(example, '/');
    else if (space == PATH_HOME || path[0] == '~' || path[0] == '\0')
        buf_printf(example, "%c%s", space == PATH_HOME ? '~' : '.', path[0] ? "/" : "");
    buf_add_text(example, path);
}

static enum finding search_space(const struct pattern_search *question, enum path_space space,
                                 struct buf *example)
{
    CLEANUP(string_free) char *first_scratch = NULL;
    const char *first = view(question, question->first, space, &first_scratch);
    if (!first)
        return FINDING_NONE;

    CLEANUP(automaton_done)
    struct automaton automaton = {.syntax = action_syntax(question->comparison->action)};
    CLEANUP(strings_done) struct strings hints = {0};
    automaton_add(&automaton, first);
    if (automaton.syntax == SYNTAX_ROUTE && !strchr(question->first, ' '))
        strings_adopt(&hints, sample(question, question->first));
    strings_adopt(&hints, sample(question, first));
    struct span head = match_head(first);
    for (size_t i = 0; i < question->other_count; i++) {
        CLEANUP(string_free) char *scratch = NULL;
        const char *other = view(question, question->others[i], space, &scratch);
        if (!other || !heads_agree(head, other))
            continue;
        if (question->goal == GOAL_SHARED)
            strings_adopt(&hints, sample(question, other));
        else if (strcmp(other, first) == 0 || strcmp(other, is_path(question) ? "**" : "*") == 0)
            return FINDING_NONE;
        automaton_add(&automaton, other);
    }
    if (question->goal == GOAL_SHARED && automaton.node_count == automaton.first_count)
        return FINDING_NONE;

    CLEANUP(buf_done) struct buf found = {0};
    enum finding finding =
        automaton_search(&automaton, question->goal, (const char *const *)hints.items,
                         question->comparison->budget, &found);
    if (finding == FINDING_EXAMPLE && is_path(question))
        add_anchored(example, space, buf_text(&found));
    else if (finding == FINDING_EXAMPLE && automaton.syntax == SYNTAX_ROUTE)
        secret_route_add_example(buf_text(&found), example);
    else
        buf_add_text(example, buf_text(&found));
    return finding;
}

static bool meets_goal(const struct pattern_search *question, const char *resource)
{
    if (!glob_text_matches(span_of(question->first), span_of(resource)))
        return false;
    bool shared = false;
    for (size_t i = 0; i < question->other_count && !shared; i++)
        shared = glob_text_matches(span_of(question->others[i]), span_of(resource));
    return shared == (question->goal == GOAL_SHARED);
}

static enum finding search_choices(const struct pattern_search *question,
                                   const char *const *choices, struct buf *example)
{
    while (*choices && !meets_goal(question, *choices))
        choices++;
    buf_add_text(example, *choices ? *choices : "");
    return *choices ? FINDING_EXAMPLE : FINDING_NONE;
}

/* A pattern for ports is one port or a lone star, so any port that none names will do. */
static enum finding search_ports(const struct pattern_search *question, struct buf *example)
{
    const char *named = question->first;
    if (strcmp(named, "*") == 0 && question->goal == GOAL_SHARED)
        named = question->others[0];
    if (strcmp(named, "*") != 0)
        return search_choices(question, (const char *const[]){named, NULL}, example);

    size_t *budget = question->comparison->budget;
    for (size_t port = 1; port <= PORT_MAX && port <= question->other_count + 1; port++) {
        if (*budget < question->other_count)
            return FINDING_UNKNOWN;
        *budget -= question->other_count;
        char text[sizeof("18446744073709551615")];
        snprintf(text, sizeof(text), "%zu", port);
        if (search_choices(question, (const char *const[]){text, NULL}, example) == FINDING_EXAMPLE)
            return FINDING_EXAMPLE;
    }
    return FINDING_NONE;
}

static enum finding search(const struct pattern_search *question, struct buf *example)
{
    enum action action = question->comparison->action;
    size_t *budget = question->comparison->budget;
    if (*budget < question->other_count)
        return FINDING_UNKNOWN;
    *budget -= question->other_count;

    if (action_choices(action))
        return search_choices(question, action_choices(action), example);
    if (action == ACTION_LISTEN)
        return search_ports(question, example);
    if (!is_path(question) || action == ACTION_COMMIT)
        return search_space(question, PATH_RELATIVE, example);

    static const enum path_space spaces[] = {PATH_ABSOLUTE, PATH_HOME, PATH_RELATIVE};
    enum finding finding = FINDING_NONE;
    for (size_t i = 0; i < COUNT(spaces) && finding == FINDING_NONE; i++)
        finding = search_space(question, spaces[i], example);
    return finding;
}

bool compare_plainly_covers(enum action action, const char *outer, const char *inner)
{
    if (strcmp(outer, inner) == 0 || strcmp(outer, match_everything(action)) == 0)
        return true;
    if (action_syntax(action) == SYNTAX_PATH)
        return strcmp(outer, "**") == 0 && match_space(inner) == PATH_RELATIVE;
    return action_syntax(action) == SYNTAX_TEXT && !strpbrk(inner, "*?\\") &&
           glob_text_matches(span_of(outer), span_of(inner));
}

enum finding compare_excess(const struct comparison *comparison, const char *inner,
                            const char *const *outer, size_t outer_count, struct buf *example)
{
    for (size_t i = 0; i < outer_count && i < COMPARE_PLAIN_MAX; i++)
        if (compare_plainly_covers(comparison->action, outer[i], inner))
            return FINDING_NONE;
    return search(&(struct pattern_search){comparison, GOAL_FIRST_ALONE, inner, outer, outer_count},
                  example);
}

enum finding compare_overlap(const struct comparison *comparison, const char *left,
                             const char *right, struct buf *example)
{
    /* Most pairs of owned paths part at once, and a mint is compared with every live token. */
    if (comparison->action == ACTION_COMMIT && !heads_agree(match_head(left), right))
        return FINDING_NONE;
    return search(&(struct pattern_search){comparison, GOAL_SHARED, left, &right, 1}, example);
}
