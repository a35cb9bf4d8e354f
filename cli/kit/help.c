#include "cli/kit/help.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define HELP_COLUMNS 75

static const char overview[] =
    "Writ gives each agent a small, short-lived set of rights, and holds it to them.\n"
    "A token gives an actor, which is any name, rights such as 'write:src/**' or net:example.com.\n"
    "The policy is the ceiling on every token. A run is one sandboxed command under a token.\n\n";

static const char first_steps[] =
    "\nExamples:\n"
    "  writ agent claude api\n"
    "  writ run --as api --worktree api --own 'src/api/**' -c 'make && git commit -am Paging'\n"
    "  writ token mint lead --allow 'delegate:*' --ttl 2h > lead.jwt\n"
    "  writ token revoke --actor lead\n";

bool help_group_has(const char *group, const struct verb *verb)
{
    return !group[0] || (text_starts_with(verb->name, group) && verb->name[strlen(group)] == ' ');
}

void help_print_group(FILE *stream, const struct verb_section *sections, const char *group)
{
    fprintf(stream, "%sUsage: writ VERB [FLAG...]\n%s", group[0] ? "" : overview,
            group[0] ? "\nVerbs:\n" : "");
    for (const struct verb_section *section = sections; section->title; section++) {
        if (!group[0])
            fprintf(stream, "\n%s:\n", section->title);
        for (const struct verb *const *verb = section->verbs; *verb; verb++)
            if (help_group_has(group, *verb))
                fprintf(stream, "  %-18s  %s\n", (*verb)->name, (*verb)->summary);
    }
    fprintf(stream,
            "%s\nEvery verb takes --help and --json. `writ --version` prints the version.\n",
            group[0] ? "" : first_steps);
}

static void print_flags(const struct flag *table, const struct flag *overridden_by)
{
    for (const struct flag *flag = table; flag && flag->name; flag++) {
        if (flag_find(overridden_by, span_of(flag->name)))
            continue;
        CLEANUP(string_free)
        char *usage = xasprintf("%s %s", flag->name, flag->placeholder ? flag->placeholder : "");
        const char *help = flag->help;
        const char *cut = strlen(help) > HELP_COLUMNS ? memrchr(help, ' ', HELP_COLUMNS) : NULL;
        printf("  %-22s %.*s\n", usage, cut ? (int)(cut - help) : HELP_COLUMNS, help);
        if (cut)
            printf("  %-22s%s\n", "", cut);
    }
}

void help_print_verb(const struct verb *verb)
{
    const struct verb_syntax *syntax = &verb->syntax;
    printf("Usage: writ %s [FLAG...]%s%s\n\n", verb->name, syntax->operands ? " " : "",
           syntax->operands ? syntax->operands : "");
    printf("%s.\n%s\nFlags:\n", verb->summary, verb->details ? verb->details : "");
    print_flags(syntax->flags[0], NULL);
    print_flags(syntax->flags[1], syntax->flags[0]);
    print_flags(common_flags, NULL);

    puts("\nExamples:");
    struct span rest = span_of(verb->examples);
    for (struct span line; span_next(&rest, '\n', &line);)
        printf("  %.*s\n", (int)line.len, line.data);
}
