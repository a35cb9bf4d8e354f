/* Codex's .rules files. */
#include <string.h>

#include "base/alloc.h"
#include "base/formats/document.h"
#include "policy/import/commands.h"
#include "policy/import/resources.h"
#include "policy/import/syntax/starlark.h"
#include "policy/import/tools/readers.h"
#include "policy/pattern/glob.h"

#define MAX_PREFIXES 1024 /* of one rule, with its alternatives written out */
#define MAX_PREFIX_BYTES (GLOB_MAX_BYTES - sizeof(" *"))

/* Names the positional arguments by `parameters`, which ends in NULL. */
static int bind(const json_t *call, const char *const parameters[], struct error *err)
{
    json_t *named = json_object_get(call, "named");
    size_t index = 0;
    json_t *value = NULL;
    json_array_foreach (json_object_get(call, "positional"), index, value) {
        if (!parameters[index] || json_object_get(named, parameters[index]))
            return error_set(err, ERR_USAGE, "it has too many arguments");
        json_put(named, parameters[index], json_incref(value));
    }
    return json_expect_keys(named, parameters, err);
}

static int read_decision(const json_t *arguments, enum presence presence, enum effect *out,
                         struct error *err)
{
    static const char *const names[] = {
        [EFFECT_DENY] = "forbidden", [EFFECT_ASK] = "prompt", [EFFECT_ALLOW] = "allow"};
    CLEANUP(string_free) char *name = NULL;
    if (json_get_text(arguments, "decision", presence, &name, err) < 0)
        return -1;
    /* "deny" is how network rules spell it. */
    const char *given = !name ? "allow" : strcmp(name, "deny") == 0 ? "forbidden" : name;
    for (size_t i = 0; i < COUNT(names); i++) {
        *out = (enum effect)i;
        if (strcmp(given, names[i]) == 0)
            return 0;
    }
    return error_set(err, ERR_USAGE, "unknown decision \"%.100s\"; use allow, prompt or forbidden",
                     given);
}

static int read_alternatives(json_t *element, struct strings *out, struct error *err)
{
    CLEANUP(json_free) json_t *holder = json_pack("{sO}", "pattern", element);
    if (json_get_strings(holder, "pattern", REQUIRED, out, err) < 0 || out->count == 0)
        return error_set(err, ERR_USAGE,
                         "each element of \"pattern\" must be a string or a list of strings");
    return 0;
}

/* How much of the word a pattern can spell. An ask or deny sees a space in a word as any other. */
static size_t plain_len(const char *word, enum effect effect)
{
    unsigned char least = effect == EFFECT_ALLOW ? '!' : ' ';
    size_t len = 0;
    while ((unsigned char)word[len] >= least && word[len] != '\x7f' && len < GLOB_MAX_BYTES / 4)
        len++;
    return len;
}

static void add_inexact(const struct foreign *rule, const char *start, const char *why)
{
    CLEANUP(string_free) char *broader = xasprintf("%s*", start);
    foreign_inexact(rule, ACTION_EXEC, broader, why);
}

/* Each prefix is empty or ends in a space. One that cannot be made longer is settled here. */
static void extend(const struct foreign *rule, const char *prefix, const char *word,
                   struct strings *out)
{
    CLEANUP(string_free) char *plain = xstrndup(word, plain_len(word, rule->effect));
    CLEANUP(string_free) char *escaped = glob_escape(plain);
    CLEANUP(string_free) char *longer = xasprintf("%s%s", prefix, escaped);
    if (strlen(longer) > MAX_PREFIX_BYTES)
        add_inexact(rule, prefix, "it is too long for a pattern");
    else if (!word[0] && rule->effect != EFFECT_ALLOW && prefix[0])
        strings_add(out, prefix);
    else if (!word[0] || word[strlen(plain)])
        add_inexact(rule, longer, "a pattern cannot name a word that is empty, long or has spaces");
    else if (!prefix[0] && strchr(word, '=') && rule->effect == EFFECT_ALLOW)
        foreign_drop(rule, "its first word would be taken for an assignment");
    else
        strings_adopt(out, xasprintf("%s ", longer));
}

static int add_prefixes(const struct foreign *rule, const json_t *pattern, struct error *err)
{
    CLEANUP(strings_done) struct strings prefixes = {0};
    strings_add(&prefixes, "");
    for (size_t i = 0; i < json_array_size(pattern); i++) {
        CLEANUP(strings_done) struct strings words = {0};
        CLEANUP(strings_done) struct strings shorter = {0};
        if (read_alternatives(json_array_get(pattern, i), &words, err) < 0)
            return -1;
        if (prefixes.count * words.count > MAX_PREFIXES)
            return error_set(err, ERR_TOO_LARGE, "its alternatives make over %d commands; split it",
                             MAX_PREFIXES);
        shorter = prefixes;
        prefixes = (struct strings){0};
        for (size_t j = 0; j < shorter.count * words.count; j++)
            extend(rule, shorter.items[j / words.count], words.items[j % words.count], &prefixes);
    }
    for (size_t i = 0; i < prefixes.count; i++) {
        CLEANUP(string_free) char *command = xasprintf("%s*", prefixes.items[i]);
        foreign_command(rule, command);
    }
    return 0;
}

static int add_prefix_rule(struct foreign rule, const json_t *call, struct error *err)
{
    static const char *const parameters[] = {"pattern",   "decision",      "match",
                                             "not_match", "justification", NULL};
    const json_t *arguments = json_object_get(call, "named");
    json_t *pattern = NULL;
    CLEANUP(string_free) char *reason = NULL;
    if (bind(call, parameters, err) < 0 ||
        json_get_member(arguments, "pattern", REQUIRED, JSON_ARRAY, &pattern, err) < 0 ||
        json_get_text(arguments, "justification", OPTIONAL, &reason, err) < 0 ||
        read_decision(arguments, OPTIONAL, &rule.effect, err) < 0)
        return -1;
    if (json_array_size(pattern) == 0)
        return error_set(err, ERR_USAGE, "\"pattern\" is empty");

    CLEANUP(buf_done) struct buf text = {0};
    buf_printf(&text, "%s ", rule.text);
    for (size_t i = 0; i < json_array_size(pattern); i++) {
        CLEANUP(strings_done) struct strings words = {0};
        if (read_alternatives(json_array_get(pattern, i), &words, err) < 0)
            return -1;
        CLEANUP(string_free) char *joined = strings_join(&words, "|");
        if (text.len < GLOB_MAX_BYTES)
            buf_printf(&text, "%s%.100s", i > 0 ? " " : "", joined);
    }
    rule.text = buf_text(&text);
    rule.reason = reason;
    if (json_object_get(arguments, "match") || json_object_get(arguments, "not_match"))
        draft_report(rule.draft, OUTCOME_DROPPED, "match, not_match",
                     "they are examples; `writ policy test` checks such cases");
    if (rule.effect == EFFECT_ALLOW)
        draft_report(rule.draft, OUTCOME_NOTE, "allow",
                     "in Codex it lifts the sandbox, and here it never does");
    return add_prefixes(&rule, pattern, err);
}

static int add_network_rule(struct foreign rule, const json_t *call, struct error *err)
{
    static const char *const parameters[] = {"host", "protocol", "decision", "justification", NULL};
    const json_t *arguments = json_object_get(call, "named");
    CLEANUP(string_free) char *host = NULL;
    CLEANUP(string_free) char *reason = NULL;
    if (bind(call, parameters, err) < 0 ||
        json_get_text(arguments, "host", REQUIRED, &host, err) < 0 ||
        json_get_text(arguments, "justification", OPTIONAL, &reason, err) < 0 ||
        read_decision(arguments, REQUIRED, &rule.effect, err) < 0)
        return -1;
    rule.reason = reason;

    const char *protocol = json_peek_text(arguments, "protocol");
    const char *port = strcmp(protocol, "https") == 0  ? "443"
                       : strcmp(protocol, "http") == 0 ? "80"
                                                       : NULL;
    if (rule.effect != EFFECT_ALLOW) {
        foreign_host(&rule, host);
    } else if (port && !strchr(host, '*')) {
        CLEANUP(string_free) char *with_port = xasprintf("%s:%s", host, port);
        foreign_host(&rule, with_port);
    } else {
        foreign_drop(&rule, "only http and https to one host have a form here");
    }
    return 0;
}

static int add_call(struct draft *draft, const json_t *call, struct error *err)
{
    const char *name = json_peek_text(call, "name");
    CLEANUP(string_free)
    char *text =
        xasprintf("line %lld: %s", json_integer_value(json_object_get(call, "line")), name);
    struct foreign rule = {.draft = draft, .text = text};
    if (strcmp(name, "prefix_rule") == 0)
        return add_prefix_rule(rule, call, err);
    if (strcmp(name, "network_rule") == 0)
        return add_network_rule(rule, call, err);
    if (strcmp(name, "host_executable") != 0)
        return error_set(err, ERR_USAGE, "expected prefix_rule, network_rule or host_executable");
    foreign_drop(&rule,
                 "here an allow never matches behind a path, and an ask or deny always does");
    return 0;
}

static int add_file(struct draft *draft, const char *text, struct error *err)
{
    CLEANUP(json_free) json_t *calls = NULL;
    if (starlark_calls(text, &calls, err) < 0)
        return -1;
    if (json_array_size(calls) == 0)
        return error_set(err, ERR_USAGE,
                         "it has no rules; expected calls such as prefix_rule(...)");
    size_t index = 0;
    json_t *call = NULL;
    json_array_foreach (calls, index, call) {
        if (add_call(draft, call, err) == 0)
            continue;
        error_format_context(err, "%.100s", json_peek_text(call, "name"));
        return document_fault(span_of(text),
                              (size_t)json_integer_value(json_object_get(call, "offset")),
                              err->message, err);
    }
    return 0;
}

int codex_read(struct draft *draft, struct source *files, size_t count, struct error *err)
{
    static const char workspace[] = "as in Codex's workspace-write sandbox";
    draft_add(draft, EFFECT_ALLOW, ACTION_READ, "/**", workspace);
    draft_add(draft, EFFECT_ALLOW, ACTION_WRITE, "**", workspace);
    draft_add(draft, EFFECT_ALLOW, ACTION_TOOL, "*", "rule files do not judge tools");
    foreign_read_only(&(struct foreign){.draft = draft}, COMMON_READ_ONLY ",rg *");
    for (struct source *file = files; file < files + count; file++) {
        draft_enter(draft, file->given);
        if (add_file(draft, file->given->text, err) < 0)
            return source_blame(file, err);
    }
    draft_otherwise(draft, EFFECT_ASK, ACTION_EXEC, NULL);
    draft_enter(draft, NULL);
    draft_report(draft, OUTCOME_NOTE, "other commands",
                 "rule files do not say whether Codex asks about them, so they ask; `writ policy "
                 "add allow 'exec:*'` lets them run in the sandbox");
    return 0;
}
