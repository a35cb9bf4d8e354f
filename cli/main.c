/* `writ`: finds the verb, parses its arguments and runs it. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/suggestion.h"
#include "base/version.h"
#include "cli/gc/schedule.h"
#include "cli/kit/help.h"
#include "cli/kit/output.h"
#include "cli/kit/own_run.h"
#include "cli/verbs.h"
#include "client/enclosing_run.h"

/* True for "token", and for "", which is the group of all verbs. */
static bool is_group(const char *name)
{
    for (size_t i = 0; verb_at(verb_sections, i); i++)
        if (help_group_has(name, verb_at(verb_sections, i)))
            return true;
    return false;
}

/* `verb` is NULL until its name is whole. Even then it may go on, as "audit" to "audit verify". */
static bool takes_value(const struct verb *verb, const char *word)
{
    const struct flag *flag = flag_find(verb ? verb->syntax.flags[0] : NULL, span_of(word));
    flag = flag ? flag : flag_find(common_flags, span_of(word));
    return flag && flag->kind != FLAG_SWITCH;
}

/* Separates the verb's name, whole or not, from the other words. Common flags may come first. */
static int split_words(char **words, struct buf *name, struct strings *rest, struct error *err)
{
    int result = 0;
    for (bool is_value = false; *words; words++) {
        if (is_value || (*words)[0] == '-' || !is_group(buf_text(name))) {
            strings_add(rest, *words);
            is_value = !is_value && takes_value(verb_named(verb_sections, buf_text(name)), *words);
        } else if (strcmp(*words, "help") == 0) {
            strings_add(rest, "--help");
        } else if (arguments_refuse_token(*words, err) < 0) {
            result = -1;
        } else {
            buf_printf(name, "%s%s", name->len ? " " : "", *words);
        }
    }
    return result;
}

static int run_verb(const struct verb *verb, const struct strings *words)
{
    struct error err;
    CLEANUP(arguments_done) struct arguments arguments = {0};
    int status = arguments_parse(&verb->syntax, words, &arguments, &err);
    if (arguments_have(&arguments, "--help")) {
        help_print_verb(verb);
        return STATUS_DONE;
    }
    if (status < 0)
        error_format(&err, err.code, "%s\n  see: writ %s --help", err.message, verb->name);
    else if (verb->host_only && enclosing_run_exists())
        status = own_run_refuse("this verb works only on the host", &err);
    else
        status = verb->run(&arguments, &err);
    if (verb->leaves_files && status >= 0)
        gc_start_if_due();
    if (status >= 0)
        return status;
    return verb->fail ? verb->fail(&arguments, &err)
                      : output_failure(&err, arguments_have(&arguments, "--json"));
}

static struct suggestion nearest_verb(const char *typed)
{
    struct suggestion suggestion = {.typed = typed};
    for (size_t i = 0; verb_at(verb_sections, i); i++)
        suggestion_consider(&suggestion, verb_at(verb_sections, i)->name);
    return suggestion;
}

static int run_without_verb(const char *name, const struct strings *words, struct error *err)
{
    if (strings_contain(words, "--version") || strcmp(name, "version") == 0) {
        puts(strings_contain(words, "--json") ? "{\"version\": \"" WRIT_VERSION "\"}"
                                              : "writ " WRIT_VERSION);
        return STATUS_DONE;
    }
    if (is_group(name)) {
        bool asked = strings_contain(words, "--help") || strings_contain(words, "-h");
        help_print_group(asked ? stdout : stderr, verb_sections, name);
        return asked ? STATUS_DONE : error_set(err, ERR_USAGE, "expected one of these verbs");
    }
    /* With its next word first, so that "tokn list" leads to "token list". */
    CLEANUP(string_free) char *pair = xasprintf("%s %s", name, words->count ? words->items[0] : "");
    struct suggestion suggestion = nearest_verb(pair);
    if (!suggestion.nearest || words->count == 0)
        suggestion = nearest_verb(name);
    suggestion_format(&suggestion, "verb", err);
    return error_set(err, ERR_USAGE, "%s\n  see: writ --help", err->message);
}

/* Else a socket or a report could become standard output. Writing to these still fails. */
static bool occupy_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd)
            return false;
    return true;
}

int main(int argc, char **argv)
{
    if (argc < 1 || !occupy_closed_streams())
        return STATUS_USAGE;

    struct error err;
    CLEANUP(buf_done) struct buf name = {0};
    CLEANUP(strings_done) struct strings words = {0};
    int status = split_words(argv + 1, &name, &words, &err);
    const struct verb *verb = verb_named(verb_sections, buf_text(&name));
    if (status == 0)
        status = verb ? run_verb(verb, &words) : run_without_verb(buf_text(&name), &words, &err);
    if (status < 0)
        status = output_failure(&err, strings_contain(&words, "--json"));
    if (status == STATUS_DONE && output_flush(&err) < 0)
        status = output_failure(&err, false);
    return status;
}
