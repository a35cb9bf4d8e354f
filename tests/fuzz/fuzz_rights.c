/* Rights, patterns, requests, containment and conditions. */
#include "base/text.h"
#include "policy/pattern/compare.h"
#include "policy/pattern/match.h"
#include "policy/pattern/pattern.h"
#include "policy/pattern/secret_match.h"
#include "policy/rules/condition.h"
#include "policy/rules/rights.h"
#include "tests/fuzz/fuzz.h"

/* A hundredth of a mint's. An answer must be true under any budget. */
#define BUDGET (COMPARE_BUDGET / 100)

static const struct anchors anchors = {.home = "/home/me"};

/* A right in normal form reads back as itself, from text and from JSON. */
static void fuzz_right(const struct input *input)
{
    struct error err = {0};
    CLEANUP(rights_done) struct rights rights = {0};
    CLEANUP(rights_done) struct rights readings = {0};
    CLEANUP(strings_done) struct strings written = {0};
    strings_add(&written, input->fields[0]);
    bool is_new = accepted(rights_add_all(&readings, EFFECT_DENY, &written, &err), &err);
    if (!accepted(rights_add(&rights, EFFECT_DENY, input->fields[0], &err), &err))
        return;
    /* A stored `secret` right may be text that is no route, which a new one leaves out. */
    bool may_differ = rights.items[0].action == ACTION_SECRET && strpbrk(input->fields[0], "{[");
    HOLDS(!is_new || may_differ || strcmp(readings.items[0].pattern, rights.items[0].pattern) == 0);
    CLEANUP(strings_done) struct strings texts = {0};
    rights_list(&rights, EFFECT_DENY, &texts);
    HOLDS(rights_add(&rights, EFFECT_DENY, texts.items[0], &err) == 0 && rights.count == 1);
    CLEANUP(json_free) json_t *details = rights_to_json(&rights);
    HOLDS(rights_from_json(details, &rights, &err) == 0 && rights.count == 1);
}

static void fuzz_request(const struct input *input)
{
    struct error err = {0};
    CLEANUP(request_done) struct request request = {0};
    if (!accepted(request_parse(input->fields[0], input->fields[1], &anchors, &request, &err),
                  &err))
        return;
    CLEANUP(string_free) char *pattern = match_pattern_for(&request);
    HOLDS(!pattern || action_syntax(request.action) == SYNTAX_COMMAND ||
          match_request(pattern, &request));
}

/* A command is taken as it is spelled, since the shell's syntax is another target's. */
static bool request_for(enum action action, const char *resource, struct request *out)
{
    struct error err;
    if (action != ACTION_EXEC)
        return request_make(action, resource, &anchors, out, &err) == 0;
    out->action = action;
    strings_add(&out->command.spellings, resource);
    struct span text = span_of(resource);
    return text.len > 0 && span_trim(text).len == text.len && !strstr(resource, "  ");
}

static bool any_matches(const struct strings *patterns, size_t first, const struct request *request)
{
    while (first < patterns->count && !match_request(patterns->items[first], request))
        first++;
    return first < patterns->count;
}

/* Whether the first pattern matches, and another does exactly if they are to be `shared`. */
static bool is_example(enum action action, const struct strings *patterns, bool shared,
                       const char *resource)
{
    CLEANUP(request_done) struct request request = {0};
    return request_for(action, resource, &request) && match_request(patterns->items[0], &request) &&
           any_matches(patterns, 1, &request) == shared;
}

/* An example may be text that is no valid name. That refuses a right which names nothing. */
static bool is_void(enum action action, const char *resource)
{
    CLEANUP(request_done) struct request request = {0};
    return action_syntax(action) != SYNTAX_PATH && action != ACTION_EXEC &&
           !request_for(action, resource, &request);
}

/* Fields: an action, patterns on a line each, and a resource that might refute a proof. */
static void check_comparison(const struct input *input, bool shared)
{
    struct error err = {0};
    size_t budget = BUDGET;
    struct comparison comparison = {.home = anchors.home, .budget = &budget};
    if (!accepted(action_parse(input->fields[0], &comparison.action, &err), &err))
        return;
    CLEANUP(strings_done) struct strings patterns = {0};
    struct span rest = span_of(input->fields[1]);
    for (struct span line; patterns.count < (shared ? 2 : 8) && span_next(&rest, '\n', &line);) {
        CLEANUP(string_free) char *text = span_dup(line);
        char *pattern = NULL;
        if (accepted(pattern_normalize(comparison.action, text, &pattern, &err), &err))
            strings_adopt(&patterns, pattern);
    }
    if (patterns.count < 2)
        return;

    const char *const *items = (const char *const *)patterns.items;
    CLEANUP(buf_done) struct buf example = {0};
    enum finding finding =
        shared ? compare_overlap(&comparison, items[0], items[1], &example)
               : compare_excess(&comparison, items[0], items + 1, patterns.count - 1, &example);
    if (finding == FINDING_EXAMPLE)
        HOLDS(is_example(comparison.action, &patterns, shared, buf_text(&example)) ||
              is_void(comparison.action, buf_text(&example)));
    else if (finding == FINDING_NONE && strlen(input->fields[2]) <= REQUEST_MAX_BYTES)
        HOLDS(!is_example(comparison.action, &patterns, shared, input->fields[2]));
}

static void fuzz_excess(const struct input *input)
{
    check_comparison(input, false);
}

static void fuzz_overlap(const struct input *input)
{
    check_comparison(input, true);
}

/* One step that some upstream takes. The caller owns the result. */
static char *reread(const char *resource, int step)
{
    struct buf out = {0};
    const char *path = strchr(resource, '/');
    buf_add(&out, resource, (size_t)(path - resource));
    if (step == 0 && text_percent_decode(path, &out))
        return buf_take(&out);
    buf_truncate(&out, (size_t)(path - resource));
    for (const char *at = path; *at; at++) {
        if (step == 1 && *at == ';')
            at += strcspn(at, "/") - 1;
        else if (step != 2 || at[0] != '/' || at[1] != '/')
            buf_add_char(&out, (char)(step == 3 && *at == '\\' ? '/' : *at));
    }
    return buf_take(&out);
}

/* What an allow lets through stays inside it, and what a deny lets pass stays outside it. */
static void fuzz_route(const struct input *input)
{
    struct error err = {0};
    CLEANUP(string_free) char *pattern = NULL;
    CLEANUP(request_done) struct request request = {0};
    if (!accepted(pattern_normalize(ACTION_SECRET, input->fields[0], &pattern, &err), &err) ||
        !accepted(request_make(ACTION_SECRET, input->fields[1], NULL, &request, &err), &err))
        return;
    CLEANUP(request_done) struct request again = {0};
    HOLDS(request_make(ACTION_SECRET, request.resource, NULL, &again, &err) == 0 &&
          same_text(request.resource, again.resource));
    bool allowed = secret_surely_matches(pattern, request.resource);
    bool denied = secret_may_match(pattern, request.resource);
    HOLDS(denied || !allowed);
    for (int step = 0; step < 4 && strchr(request.resource, '/'); step++) {
        CLEANUP(string_free) char *text = reread(input->fields[1], step);
        CLEANUP(request_done) struct request reading = {0};
        if (request_make(ACTION_SECRET, text, NULL, &reading, &err) < 0)
            continue;
        bool matches = secret_surely_matches(pattern, reading.resource);
        /* To write %2F in an allow is to say that the upstream does not decode it. */
        HOLDS((matches || !allowed || strstr(pattern, "%2F")) && (denied || !matches));
    }
}

/* Another comparison never makes a condition truer. */
static void fuzz_condition(const struct input *input)
{
    struct error err = {0};
    CLEANUP(conditions_done) struct conditions owner = {0};
    CLEANUP(json_free) json_t *attributes = json_or_null(input->fields[1]);
    const struct condition *condition = NULL;
    if (!accepted(conditions_add(&owner, input->fields[0], &condition, &err), &err))
        return;
    enum truth truth = condition_test(condition, attributes);
    HOLDS(condition_find(condition, attributes, truth).len > 0);
    HOLDS(condition_test(condition, NULL) == TRUTH_UNKNOWN);

    CLEANUP(string_free) char *longer = xconcat(input->fields[0], " and context.n > 1");
    if (conditions_add(&owner, longer, &condition, &err) == 0)
        HOLDS(condition_test(condition, attributes) <= truth);
    else
        HOLDS(err.code == ERR_TOO_LARGE);
}

const struct parser parsers[] = {
    {'r', fuzz_right},
    {'q', fuzz_request},
    {'e', fuzz_excess},
    {'o', fuzz_overlap},
    {'c', fuzz_condition},
    {'s', fuzz_route},
    {0},
};
