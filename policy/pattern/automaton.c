#include "policy/pattern/automaton.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "policy/pattern/command.h"
#include "policy/pattern/host.h"

static void add_node(struct automaton *automaton, enum automaton_node_kind kind, char byte)
{
    *APPEND(automaton->nodes, automaton->node_count) = (struct automaton_node){kind, byte};
}

/* `star` is what "*" becomes. Only in a path is "?" a wildcard. */
static void add_glob(struct automaton *automaton, struct span glob, enum automaton_node_kind star)
{
    for (size_t i = 0; i < glob.len; i++) {
        if (glob.data[i] == '*')
            add_node(automaton, star, 0);
        else if (glob.data[i] == '?' && automaton->syntax == SYNTAX_PATH)
            add_node(automaton, NODE_ONE, 0);
        else
            add_node(automaton, NODE_BYTE, glob.data[glob.data[i] == '\\' ? ++i : i]);
    }
}

/* Nothing, or the separator and then anything. */
static void add_optional_tail(struct automaton *automaton)
{
    add_node(automaton, NODE_OPTIONAL, 0);
    add_node(automaton, NODE_BYTE, automaton_separator(automaton));
    add_node(automaton, NODE_ANY, 0);
}

/* A path is read with a slash after each segment, so the top is the empty text. */
static void add_path(struct automaton *automaton, struct span pattern)
{
    struct span segment = {0};
    while (span_next(&pattern, '/', &segment)) {
        if (!span_equals(segment, "**")) {
            add_glob(automaton, segment, NODE_PART);
            add_node(automaton, NODE_BYTE, '/');
        } else if (pattern.len > 0) {
            add_node(automaton, NODE_OPTIONAL, 0);
            add_node(automaton, NODE_ANY, 0);
            add_node(automaton, NODE_BYTE, '/');
        }
    }
    if (automaton->syntax == SYNTAX_PATH || span_equals(segment, "**"))
        add_node(automaton, NODE_ANY, 0);
}

static void add_command(struct automaton *automaton, struct span pattern)
{
    struct span bare = command_bare_pattern(pattern);
    add_glob(automaton, bare, NODE_ANY);
    if (bare.len < pattern.len)
        add_optional_tail(automaton);
}

static void add_host(struct automaton *automaton, struct span pattern)
{
    struct span host;
    struct span port;
    host_split(pattern, &host, &port);
    if (span_starts_with(host, "*"))
        add_node(automaton, NODE_ONE, 0);
    /* A lone star also stands for IPv6 addresses, which hold the separator. */
    add_glob(automaton, pattern, span_equals(host, "*") ? NODE_ANY : NODE_PART);
    if (port.len == 0)
        add_optional_tail(automaton);
}

void automaton_add(struct automaton *automaton, const char *pattern)
{
    if (automaton_reads_paths(automaton))
        add_path(automaton, span_of(pattern));
    else if (automaton->syntax == SYNTAX_COMMAND)
        add_command(automaton, span_of(pattern));
    else if (automaton->syntax == SYNTAX_HOST)
        add_host(automaton, span_of(pattern));
    else
        add_glob(automaton, span_of(pattern), NODE_ANY);
    add_node(automaton, NODE_END, 0);
    if (automaton->first_count == 0)
        automaton->first_count = automaton->node_count;
}

bool automaton_reads_paths(const struct automaton *automaton)
{
    return automaton->syntax == SYNTAX_PATH || automaton->syntax == SYNTAX_ROUTE;
}

char automaton_separator(const struct automaton *automaton)
{
    static const char separators[SYNTAX_COUNT] = {
        [SYNTAX_PATH] = '/', [SYNTAX_COMMAND] = ' ', [SYNTAX_HOST] = ':', [SYNTAX_ROUTE] = '/'};
    return separators[automaton->syntax];
}

void automaton_done(struct automaton *automaton)
{
    free(automaton->nodes);
    *automaton = (struct automaton){0};
}
