#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/kit/lookup.h"
#include "cli/kit/output.h"
#include "cli/kit/table.h"
#include "cli/kit/verb.h"
#include "cli/worktree/parallel.h"
#include "cli/worktree/repo_context.h"
#include "cli/worktree/report.h"

static void put_status(json_t *entry, const struct worktree_status *status)
{
    json_t *places = json_array();
    for (size_t i = 0; i < status->unpublished.places.count; i++) {
        const struct ref *place = &status->unpublished.places.items[i];
        json_array_append_new(places, json_pack("{s:o, s:s}", "ref", report_branch(place->name),
                                                "commit", place->value));
    }
    json_put(entry, "branch", report_branch(status->head.branch));
    json_put(entry, "commit", json_bytes(status->head.commit));
    json_put(entry, "base", report_branch(status->base.branch));
    json_put(entry, "ahead", json_integer(status->ahead));
    json_put(entry, "behind", json_integer(status->behind));
    json_put(entry, "merged", json_boolean(status->merged));
    json_put(entry, "uncommitted", json_from_strings(&status->uncommitted));
    json_put(entry, "unpublished", places);
    json_put(entry, "live", json_boolean(status->live));
}

/* A worktree that cannot be read has a "problem", and spoils no other. NULL if it is left out. */
static json_t *describe(const void *repository, const char *name)
{
    static const char *const states[] = {[WORKTREE_MAIN] = "main",
                                         [WORKTREE_LINKED] = "present",
                                         [WORKTREE_MISSING] = "missing",
                                         [WORKTREE_GONE] = "gone"};
    struct worktree_options options = repo_worktree_options(repository, name);
    CLEANUP(worktree_close) struct worktree *worktree = NULL;
    CLEANUP(status_done) struct worktree_status status = {0};
    struct error err;
    bool failed = worktree_open_existing(&options, &worktree, &err) < 0 ||
                  manage_compare(worktree, &status, &err) < 0;
    enum worktree_kind kind = worktree ? worktree_kind(worktree) : WORKTREE_LINKED;
    const char *state = worktree ? worktree_layout(worktree)->state : NULL;
    CLEANUP(json_free) json_t *layer = report_layer(state);
    CLEANUP(string_free)
    char *aside = state && checkout_has(state, "aside") ? path_join(state, "aside") : NULL;
    if (!failed && !aside && json_array_size(layer) == 0 &&
        (kind == WORKTREE_MAIN || kind == WORKTREE_GONE) && !status.live &&
        status.unpublished.places.count == 0)
        return NULL;

    const char *path = worktree && kind != WORKTREE_GONE ? worktree_layout(worktree)->root : NULL;
    json_t *entry = json_pack("{s:o, s:s, s:o}", "name", json_bytes(name), "state", states[kind],
                              "path", json_bytes(path));
    put_status(entry, &status);
    json_put(entry, "private", TAKE(layer));
    json_put(entry, "aside", json_bytes(aside));
    json_put(entry, "problem", json_bytes(failed ? err.message : NULL));
    return entry;
}

/* {"actor","token","own","worktrees"} for each live token of the repository that owns paths. */
static json_t *list_owners(const struct repo_context *repository, const json_t *tokens)
{
    json_t *owners = json_array();
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        const json_t *token = json_array_get(tokens, i);
        json_t *own = json_object_get(token, "own");
        if (!repo_owns(repository, token) || json_array_size(own) == 0)
            continue;
        json_t *worktrees = json_array();
        const json_t *rights = json_object_get(token, "allow");
        for (size_t j = 0; j < json_array_size(rights); j++) {
            const char *right = json_string_value(json_array_get(rights, j));
            if (right && text_starts_with(right, "worktree:"))
                json_array_append_new(worktrees, json_string(right + strlen("worktree:")));
        }
        json_array_append_new(owners, json_pack("{s:s, s:s, s:O, s:o}", "actor",
                                                json_peek_text(token, "actor"), "token",
                                                json_peek_text(token, "id"), "own", own,
                                                "worktrees", worktrees));
    }
    return owners;
}

static void add_count(struct table *table, int64_t count)
{
    if (count > 0)
        table_printf(table, "%lld", (long long)count);
    else
        table_add(table, NULL);
}

static void add_row(struct table *table, const json_t *entry)
{
    table_add_member(table, entry, "name");
    table_add_member(table, entry, "branch");
    table_add_member(table, entry, "base");
    if (json_is_true(json_object_get(entry, "merged")) && output_number(entry, "ahead") > 0)
        table_add(table, "merged");
    else
        add_count(table, output_number(entry, "ahead"));
    add_count(table, output_number(entry, "behind"));
    add_count(table, (int64_t)json_array_size(json_object_get(entry, "uncommitted")));
    add_count(table, (int64_t)json_array_size(json_object_get(entry, "unpublished")));

    CLEANUP(buf_done) struct buf actors = {0};
    const json_t *runs = json_object_get(entry, "runs");
    for (size_t i = 0; i < json_array_size(runs); i++)
        buf_printf(&actors, "%s%s", i ? " " : "", json_peek_text(json_array_get(runs, i), "actor"));
    bool unseen = actors.len == 0 && json_is_true(json_object_get(entry, "live"));
    table_add(table, unseen ? "yes" : buf_text(&actors));
}

static void print_remark(const json_t *entry)
{
    CLEANUP(string_free) char *name = json_to_bytes(json_object_get(entry, "name"));
    CLEANUP(buf_done) struct buf word = {0};
    text_shell_quote(&word, name);
    const char *state = json_peek_text(entry, "state");
    if (json_peek_text(entry, "problem")[0])
        text_print(stdout, "\n%s: %s\n", name, json_peek_text(entry, "problem"));
    else if (strcmp(state, "missing") == 0)
        text_print(stdout, "\n%s is missing from %s\n  to forget it: writ worktree rm %s\n", name,
                   json_peek_text(entry, "path"), buf_text(&word));
    else if (strcmp(state, "gone") == 0 && json_array_size(json_object_get(entry, "unpublished")))
        text_print(stdout,
                   "\n%.*s was removed while it held unpublished commits\n  to get them back under "
                   "refs/writ/kept/: writ worktree rm --force %s\n",
                   (int)strcspn(name, "@"), name, buf_text(&word));

    const json_t *layer = json_object_get(entry, "private");
    if (json_array_size(layer) > 0)
        text_print(stdout, "\n%s has a private layer, which only runs see:\n", name);
    report_print_layer(layer, "");
    CLEANUP(string_free) char *aside = json_to_bytes(json_object_get(entry, "aside"));
    if (aside)
        text_print(stdout, "\n%s has files that were moved aside, in %s\n", name, aside);
}

static void print_all(const json_t *entries, const json_t *owners)
{
    CLEANUP(table_done)
    struct table table =
        table_with_headings("NAME\tBRANCH\tBASE\tAHEAD\tBEHIND\tUNCOMMITTED\tUNPUBLISHED\tRUNNING");
    for (size_t i = 0; i < json_array_size(entries); i++)
        if (strcmp(json_peek_text(json_array_get(entries, i), "state"), "gone") != 0)
            add_row(&table, json_array_get(entries, i));
    table_print(&table);

    CLEANUP(table_done) struct table owned = table_with_headings("OWNER\tWORKTREE\tOWNS");
    for (size_t i = 0; i < json_array_size(owners); i++) {
        table_add_member(&owned, json_array_get(owners, i), "actor");
        table_add_member(&owned, json_array_get(owners, i), "worktrees");
        table_add_member(&owned, json_array_get(owners, i), "own");
    }
    if (json_array_size(owners) > 0) {
        putchar('\n');
        table_print(&owned);
    }
    for (size_t i = 0; i < json_array_size(entries); i++)
        print_remark(json_array_get(entries, i));
}

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(repo_context_done) struct repo_context repository = {0};
    if (repo_context_open(arguments, REPO_READ, &repository, err) < 0)
        return -1;
    struct worktree_options options = repo_worktree_options(&repository, NULL);
    CLEANUP(strings_done) struct strings names = {0};
    CLEANUP(json_free) json_t *runs = NULL;
    CLEANUP(json_free) json_t *tokens = NULL;
    if (worktree_list_names(&options, &names, err) < 0 ||
        lookup_runs(&repository.session, &runs, err) < 0 ||
        lookup_tokens(&repository.session, NULL, false, &tokens, err) < 0)
        return -1;

    json_t *entries = json_array();
    json_t *owners = list_owners(&repository, tokens);
    CLEANUP(json_free)
    json_t *document = json_pack("{s:o, s:o}", "worktrees", entries, "owners", owners);
    CLEANUP(json_free) json_t *described = parallel_map(&names, describe, &repository);
    for (size_t i = 0; i < names.count; i++) {
        json_t *entry = json_array_get(described, i);
        if (json_is_object(entry)) {
            json_put(entry, "runs", repo_runs_in(&repository, runs, names.items[i]));
            json_array_append(entries, entry);
        }
    }
    if (!output_json(arguments, document))
        print_all(entries, owners);
    return STATUS_DONE;
}

const struct verb verb_worktree_list = {
    .name = "worktree list",
    .summary = "List worktrees, the work in them, and who owns what",
    .details = "UNCOMMITTED counts files. UNPUBLISHED counts branches and stashes with commits\n"
               "that only the worker sees.\n",
    .examples = "writ worktree list\n"
                "writ worktree list --json --repo ~/project\n",
    .syntax = {.flags = {repo_flags}},
    .run = run,
};
