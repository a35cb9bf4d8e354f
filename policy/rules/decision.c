#include "policy/rules/decision.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "policy/pattern/match.h"
#include "policy/pattern/secret_match.h"
#include "policy/rules/rights.h"
#include "policy/rules/verdict.h"

/* Users' text is cut to this, so that the way forward always fits. */
#define QUOTE_MAX_BYTES 200
#define TOKEN_ID_MAX_BYTES 64

static void say(struct decision *out, const char *text)
{
    size_t used = strlen(out->reason);
    size_t len = strnlen(text, sizeof(out->reason) - used - 1);
    memcpy(out->reason + used, text, len);
    out->reason[used + len] = '\0';
}

PRINTF(2, 3) static void say_format(struct decision *out, const char *format, ...)
{
    size_t used = strlen(out->reason);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out->reason + used, sizeof(out->reason) - used, format, arguments);
    va_end(arguments);
}

static void quote(struct decision *out, const char *before, const char *text, const char *after)
{
    bool cut = strnlen(text, QUOTE_MAX_BYTES + 1) > QUOTE_MAX_BYTES;
    say(out, before);
    if (cut)
        say_format(out, "%.*s...", QUOTE_MAX_BYTES, text);
    else
        say(out, text);
    say(out, after);
}

static void name_rule(const struct verdict *verdict, struct decision *out)
{
    const struct layer *layer = &verdict->layer;
    bool unlisted = verdict->cause == CAUSE_UNLISTED;
    if (verdict->cause == CAUSE_NO_LAYER || verdict->cause == CAUSE_RESERVED_VARIABLE ||
        verdict->cause == CAUSE_IMPLIED)
        snprintf(out->rule, sizeof(out->rule), "a built-in rule");
    else if (verdict->rule.of_project)
        snprintf(out->rule, sizeof(out->rule), "the repository's writ.json");
    else if (layer->token)
        strncat(stpcpy(out->rule, unlisted ? "no right of token " : "token "), layer->token,
                TOKEN_ID_MAX_BYTES);
    else if (layer->managed && unlisted)
        snprintf(out->rule, sizeof(out->rule), "no rule of the managed policy");
    else if (layer->managed)
        snprintf(out->rule, sizeof(out->rule), "rule %zu of the managed policy",
                 verdict->rule.number);
    else if (unlisted)
        snprintf(out->rule, sizeof(out->rule), "no rule of policy version %" PRId64,
                 layer->policy_version);
    else
        snprintf(out->rule, sizeof(out->rule), "rule %zu of policy version %" PRId64,
                 verdict->rule.number, layer->policy_version);
}

static void say_rule(const struct verdict *verdict, struct decision *out)
{
    static const char *const verbs[] = {
        [EFFECT_DENY] = " denies ", [EFFECT_ASK] = " asks before ", [EFFECT_ALLOW] = " allows "};
    const struct rule *rule = &verdict->rule;
    quote(out, verbs[rule->effect], action_name(rule->action, rule->application), ":");
    quote(out, "", rule->pattern, "");
    if (rule->set)
        quote(out, " (from ", rule->set, ")");
    if (rule->personal)
        say(out, " on personal files");
    if (rule->actors)
        quote(out, rule->effect == EFFECT_ASK ? " for " : " to ", rule->actors, "");
    if (rule->when)
        quote(out, " when ", condition_text(rule->when), "");
    if (rule->reason)
        quote(out, " (", rule->reason, ")");
}

static void say_unless_true(const struct condition *when, const json_t *attributes,
                            struct decision *out)
{
    enum truth truth = condition_test(when, attributes);
    if (truth == TRUTH_TRUE)
        return;
    CLEANUP(string_free) char *term = span_dup(condition_find(when, attributes, truth));
    if (!attributes)
        say(out, ", and this request has no attributes");
    else if (strcmp(term, condition_text(when)) == 0)
        say(out, truth == TRUTH_FALSE ? ", which is false"
                                      : ", where an attribute is missing or of another type");
    else if (truth == TRUTH_FALSE)
        quote(out, ", and ", term, " is false");
    else
        quote(out, ", and in ", term, " an attribute is missing or of another type");
}

static void say_cause(const struct verdict *verdict, const struct request *request,
                      struct decision *out)
{
    if (verdict->layer.token && !verdict->rule.of_project)
        quote(out, " (", verdict->layer.actor, ")");
    if (verdict->cause == CAUSE_RULE) {
        say_rule(verdict, out);
    } else if (verdict->cause == CAUSE_DELEGATE_ONLY) {
        say(out, " may only delegate");
    } else {
        /* No commit right can name an absolute path. */
        const char *path = request->action == ACTION_COMMIT ? request->paths[PATH_RELATIVE] : NULL;
        quote(out, " allows ", action_name(request->action, request->application), ":");
        quote(out, "", path && path[0] ? path : request->resource, "");
        if (!verdict->layer.token)
            quote(out, " to ", verdict->layer.actor, "");
    }
    const struct rule *rule = &verdict->rule;
    if (rule->when && verdict->cause == CAUSE_UNLISTED) {
        say_format(out, "; rule %zu does only", rule->number);
        quote(out, " when ", condition_text(rule->when), "");
    }
    if (rule->when)
        say_unless_true(rule->when, request->attributes, out);
    if (repos_test(rule->repos, request->repo) == TRUTH_UNKNOWN)
        say_format(out, "; rule %zu depends on the repository, and this request names none",
                   rule->number);
}

static void say_how_to_grant(const char *token, const struct request *request, struct decision *out)
{
    CLEANUP(string_free) char *pattern = match_pattern_for(request);
    CLEANUP(string_free)
    char *right = xasprintf("%s:%s", action_name(request->action, request->application),
                            pattern && strlen(pattern) <= QUOTE_MAX_BYTES ? pattern : "PATTERN");
    CLEANUP(buf_done) struct buf word = {0};
    text_shell_quote(&word, right);
    say_format(out, "; ask its parent or an admin for: writ token grant %s %s", token,
               buf_text(&word));
    out->grantable = true;
}

static bool is_nowhere(const struct request *request)
{
    return action_syntax(request->action) == SYNTAX_PATH && !request->paths[PATH_RELATIVE] &&
           !request->paths[PATH_HOME] && !request->paths[PATH_ABSOLUTE];
}

static void say_doubt(const struct verdict *verdict, const struct request *request,
                      struct decision *out)
{
    const struct command *command = &request->command;
    bool by_rule = verdict->cause == CAUSE_RULE;
    say_format(out, "; the line holds %s, so %s", command->doubt,
               !by_rule           ? "only exec:* allows it"
               : command->bounded ? "a command that it only quotes could run too"
                                  : "any exec rule could apply");
    say(out, request->implied ? "; run it in a sandbox (writ run)" : "; write it more plainly");
}

static void say_way_forward(const struct verdict *verdict, const struct request *request,
                            struct decision *out)
{
    bool holds_all = verdict->cause == CAUSE_DELEGATE_ONLY ||
                     (verdict->cause == CAUSE_RULE && strcmp(verdict->rule.pattern, "*") == 0);
    if (request->command.doubt && !holds_all) {
        say_doubt(verdict, request, out);
        return;
    }
    if (request->unplaced) {
        say(out, "; only the running shell knows where this redirect leads, so write the path "
                 "out, or use `writ run`");
        return;
    }
    if (request->command.marked && verdict->cause == CAUSE_RULE)
        say(out, "; an expansion counts as anything that it could become, so write the words out");
    const char *doubt = request->action == ACTION_SECRET ? secret_doubt(request->resource) : NULL;
    if (doubt && !holds_all)
        say_format(out, "; %s", doubt);
    if (request->command.barred && verdict->cause == CAUSE_UNLISTED)
        say_format(out, "; exec:%s leaves out arguments that could write or run something",
                   request->command.barred);
    if (is_nowhere(request) && request->action == ACTION_COMMIT)
        say(out, "; name the path from the worktree's root");
    else if (is_nowhere(request))
        say(out, "; a path that climbs out with .. matches no rule, so ask with its absolute path");
    else if (verdict->cause == CAUSE_DELEGATE_ONLY)
        say(out, "; mint a child with `writ token mint` and use that");
    else if (verdict->rule.of_project)
        say(out, "; only a change to that file in the main checkout lifts this");
    else if (verdict->layer.managed)
        say(out, "; only the server's operator can change that (writ policy show --managed)");
    else if (!verdict->layer.token)
        say(out, "; to get more, ask an admin to change the policy (writ policy show)");
    else if (verdict->cause == CAUSE_UNLISTED)
        say_how_to_grant(verdict->layer.token, request, out);
    else
        say(out, "; ask its parent or an admin for a token without that rule");
}

void verdict_describe(const struct verdict *verdict, const struct request *request,
                      struct decision *out)
{
    out->effect = verdict->effect;
    out->reason[0] = '\0';
    out->grantable = false;
    out->part = 0;
    name_rule(verdict, out);
    say(out, out->rule);
    if (verdict->cause == CAUSE_NO_LAYER) {
        say(out, " denies everything without a token; get one from `writ token mint`");
    } else if (verdict->cause == CAUSE_IMPLIED) {
        say(out, " allows this beside a command that is allowed");
    } else if (verdict->cause == CAUSE_RESERVED_VARIABLE) {
        say(out, " denies env:" RESERVED_VARIABLES "*; pass the value under another name");
    } else {
        say_cause(verdict, request, out);
        if (verdict->effect == EFFECT_ASK && verdict->cause == CAUSE_UNLISTED)
            say(out, ", so it asks first");
    }
}

void verdict_explain(const struct verdict *verdict, const struct request *request,
                     struct decision *out)
{
    verdict_describe(verdict, request, out);
    if (verdict->effect != EFFECT_ALLOW && verdict->cause != CAUSE_NO_LAYER &&
        verdict->cause != CAUSE_RESERVED_VARIABLE)
        say_way_forward(verdict, request, out);
}

void decision_harden(struct decision *decision, const char *why)
{
    decision->effect = EFFECT_DENY;
    say_format(decision, "; %s", why);
}

/* A part that needed its allow, or the very command that a doubt only mentions. */
static bool tells_more(const struct decision *whole, const struct request *line,
                       const struct decision *of_part)
{
    const struct request *named = &line->parts[whole->part];
    if (whole->effect == EFFECT_ALLOW)
        return named->implied;
    return named->command.bounded && of_part->effect == whole->effect && !of_part->grantable &&
           strcmp(of_part->rule, whole->rule) == 0;
}

void decision_add_part(struct decision *whole, const struct request *line, size_t index,
                       const struct decision *of_part)
{
    const struct request *part = &line->parts[index];
    if (index > 0 && of_part->effect >= whole->effect && !tells_more(whole, line, of_part))
        return;
    *whole = *of_part;
    whole->part = index;
    if (whole->effect == EFFECT_ALLOW || strcmp(part->resource, line->resource) == 0)
        return;
    whole->reason[0] = '\0';
    say_format(whole, "at %s", action_name(part->action, NULL));
    quote(whole, " \"", part->resource, "\": ");
    say(whole, of_part->reason);
}

int decision_require(const struct decision *decision, const struct request *request,
                     struct error *err)
{
    if (decision->effect == EFFECT_ALLOW)
        return 0;
    bool asks = decision->effect == EFFECT_ASK;
    size_t len = strnlen(request->resource, QUOTE_MAX_BYTES);
    CLEANUP(buf_done) struct buf resource = {0};
    CLEANUP(buf_done) struct buf reason = {0};
    text_escape(&resource, (struct span){request->resource, len});
    text_escape(&reason, span_of(decision->reason));
    error_format(err, asks ? ERR_NEEDS_APPROVAL : ERR_DENIED, "%s: %s \"%s%s\"\n  %s",
                 asks ? "needs approval" : "refused",
                 action_name(request->action, request->application), buf_text(&resource),
                 request->resource[len] ? "..." : "", buf_text(&reason));
    err->grantable = decision->grantable;
    return -1;
}
