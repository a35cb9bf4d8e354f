#include "base/alloc.h"
#include "base/clock.h"
#include "cli/kit/lookup.h"
#include "cli/kit/output.h"
#include "cli/kit/table.h"
#include "cli/kit/verb.h"

#define COLUMNS_WITH_PORTS 7

static const struct flag flags[] = {
    {"--tree", FLAG_SWITCH, NULL, "arrange them by who delegated to whom"},
    {0},
};

static void add_ports(struct table *table, const json_t *run)
{
    CLEANUP(buf_done) struct buf text = {0};
    const json_t *ports = json_object_get(run, "ports");
    for (size_t i = 0; i < json_array_size(ports); i++)
        buf_printf(&text, "%s%d->127.0.0.1:%d", i ? "," : "",
                   (int)output_number(json_array_get(ports, i), "port"),
                   (int)output_number(json_array_get(ports, i), "host_port"));
    table_add(table, buf_text(&text));
}

/* `run` is NULL for a token that only delegates. */
static void add_row(struct table *table, const char *actor, const json_t *run)
{
    table_add_member(table, run, "id");
    table_add(table, actor);
    table_add_member(table, run, "worktree");
    table_add_member(table, run, "state");
    if (run)
        table_add_duration(table, clock_now_s() - output_number(run, "started_at"));
    else
        table_add(table, NULL);
    if (table->columns == COLUMNS_WITH_PORTS)
        add_ports(table, run);
    CLEANUP(string_free) char *session = xconcat("(session ", json_peek_text(run, "session"), ")");
    if (run && lookup_is_session(run))
        table_add(table, session);
    else
        table_add_member(table, run, "command");
}

/* A node is {"actor", "runs": [RUN], "children": {TOKEN_ID: NODE}}. */
static json_t *node_new(const char *actor)
{
    return json_pack("{s:s, s:[], s:{}}", "actor", actor, "runs", "children");
}

/* Gives `node` itself for an ancestor that the credential may not see. */
static json_t *descend(struct session *session, json_t *node, const char *id, const char *actor)
{
    json_t *children = json_object_get(node, "children");
    if (json_object_get(children, id))
        return json_object_get(children, id);

    struct error ignored;
    CLEANUP(json_free) json_t *token = NULL;
    CLEANUP(string_free) char *path = xasprintf("/v1/tokens/%s", id);
    if (!actor && session_get(session, path, &token, &ignored) < 0)
        return node;
    json_put(children, id, node_new(actor ? actor : json_peek_text(token, "actor")));
    return json_object_get(children, id);
}

static void plant(struct session *session, json_t *root, json_t *run)
{
    json_t *node = root;
    const json_t *ancestors = json_object_get(run, "ancestors");
    for (size_t i = 0; i < json_array_size(ancestors); i++)
        if (json_is_string(json_array_get(ancestors, i)))
            node = descend(session, node, json_string_value(json_array_get(ancestors, i)), NULL);
    node = descend(session, node, json_peek_text(run, "token"), json_peek_text(run, "actor"));
    json_array_append(json_object_get(node, "runs"), run);
}

/* `indent` is NULL for the root, whose children hang from nothing. */
static void add_children(struct table *table, const json_t *node, const char *indent)
{
    json_t *children = json_object_get(node, "children");
    size_t left = json_object_size(children);
    const char *id = NULL;
    json_t *child = NULL;
    json_object_foreach (children, id, child) {
        bool is_last = --left == 0;
        CLEANUP(string_free)
        char *twig = indent ? xasprintf("%s%s", indent, is_last ? "└─ " : "├─ ") : xstrdup("");
        CLEANUP(string_free)
        char *stem = indent ? xasprintf("%s%s", indent, is_last ? "   " : "│  ") : xstrdup("");

        const json_t *runs = json_object_get(child, "runs");
        for (size_t i = 0; i == 0 || i < json_array_size(runs); i++) {
            CLEANUP(string_free)
            char *label = xasprintf("%s%s", i ? stem : twig, json_peek_text(child, "actor"));
            add_row(table, label, json_array_get(runs, i));
        }
        add_children(table, child, stem);
    }
}

/* Ports have a column only while some run publishes one. */
static const char *headings_for(const json_t *runs)
{
    for (size_t i = 0; i < json_array_size(runs); i++)
        if (json_array_size(json_object_get(json_array_get(runs, i), "ports")) > 0)
            return "RUN\tACTOR\tWORKTREE\tSTATE\tTIME\tPORTS\tCOMMAND";
    return "RUN\tACTOR\tWORKTREE\tSTATE\tTIME\tCOMMAND";
}

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(json_free) json_t *runs = NULL;
    if (session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        lookup_runs(&session, &runs, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *document = json_pack("{s:O}", "runs", runs);
    if (output_json(arguments, document))
        return STATUS_DONE;

    CLEANUP(json_free) json_t *root = node_new("");
    CLEANUP(table_done)
    struct table table = table_with_headings(headings_for(runs));
    for (size_t i = 0; i < json_array_size(runs); i++) {
        json_t *item = json_array_get(runs, i);
        if (arguments_have(arguments, "--tree"))
            plant(&session, root, item);
        else
            add_row(&table, json_peek_text(item, "actor"), item);
    }
    add_children(&table, root, NULL);
    table_print(&table);
    return STATUS_DONE;
}

const struct verb verb_ps = {
    .name = "ps",
    .summary = "List live runs, and the ports that they publish",
    .details = "A token sees its own and its descendants'; an admin sees all.\n",
    .examples = "writ ps --tree\n",
    .syntax = {.flags = {flags}},
    .run = run,
};
