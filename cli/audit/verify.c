#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/kit/local_git.h"
#include "cli/kit/output.h"
#include "cli/kit/session.h"
#include "cli/kit/table.h"
#include "cli/kit/verb.h"
#include "executor/lease/keys.h"
#include "git/repo/repository.h"
#include "tokens/envelope.h"

#define COMMITS_PER_REQUEST 100

static const struct flag flags[] = {
    {"--repo", FLAG_TEXT, "DIR", "where they were published; default: the current repository"},
    {0},
};

struct verifier {
    struct session session;
    struct keyring *keys;
    char *repo;
};

static void verifier_done(struct verifier *verifier)
{
    session_done(&verifier->session);
    keyring_free(&verifier->keys);
    string_free(&verifier->repo);
}

/* Appends {"commit","subject"} for each commit of the range, newest first. */
static int list_commits(const char *range, json_t *commits, struct error *err)
{
    CLEANUP(buf_done) struct buf output = {0};
    if (local_git_run(".",
                      GIT_ARGS("rev-list", "--no-commit-header", "--format=%H %s",
                               "--end-of-options", range, "--"),
                      &output, err) < 0)
        return error_set(err, ERR_USAGE, "cannot list \"%s\": %s", range, err->message);

    struct span rest = buf_span(&output);
    for (struct span line, id; span_next(&rest, '\n', &line) && span_next(&line, ' ', &id);) {
        CLEANUP(string_free) char *subject = span_dup(line);
        json_array_append_new(commits, json_pack("{s:s%, s:o}", "commit", id.data, id.len,
                                                 "subject", json_bytes(subject)));
    }
    return 0;
}

/* The server's word is not taken: the receipt must be signed, and be for this commit here. */
static int open_receipt(const struct verifier *verifier, const char *text, const char *commit,
                        json_t **out, struct error *err)
{
    CLEANUP(json_free) json_t *receipt = NULL;
    CLEANUP(strings_done) struct strings commits = {0};
    CLEANUP(string_free) char *repo = NULL;
    if (!text[0])
        return error_set(err, ERR_NOT_FOUND, "no receipt");
    if (envelope_open(verifier->keys, ENVELOPE_RECEIPT, span_of(text), &receipt, err) < 0 ||
        json_get_strings(receipt, "commits", REQUIRED, &commits, err) < 0 ||
        json_get_text(receipt, "repo", REQUIRED, &repo, err) < 0)
        return error_set(err, err->code, "invalid receipt (%s)", error_code_name(err->code));
    if (!strings_contain(&commits, commit))
        return error_set(err, ERR_DENIED, "a receipt for other commits");
    if (strcmp(repo, verifier->repo) != 0)
        return error_set(err, ERR_DENIED, "a receipt for another repository");
    *out = TAKE(receipt);
    return 0;
}

static void judge(const struct verifier *verifier, const json_t *receipts, json_t *entry)
{
    struct error problem;
    const char *commit = json_peek_text(entry, "commit");
    CLEANUP(json_free) json_t *receipt = NULL;
    bool ok =
        open_receipt(verifier, json_peek_text(receipts, commit), commit, &receipt, &problem) == 0;
    json_put(entry, "ok", json_boolean(ok));
    if (!ok) {
        json_put(entry, "problem", json_bytes(problem.message));
        return;
    }
    /* A copy in each of its commits would make the output quadratic. */
    json_object_del(receipt, "commits");
    json_put(entry, "receipt", TAKE(receipt));
}

static int judge_batch(struct verifier *verifier, json_t *commits, size_t first, struct error *err)
{
    json_t *ids = json_array();
    for (size_t i = first; i < json_array_size(commits) && i < first + COMMITS_PER_REQUEST; i++)
        json_array_append(ids, json_object_get(json_array_get(commits, i), "commit"));
    CLEANUP(json_free)
    json_t *body = json_pack("{s:o, s:o}", "commits", ids, "repo", json_bytes(verifier->repo));
    CLEANUP(json_free) json_t *reply = NULL;
    if (session_post(&verifier->session, "/v1/receipts/lookup", body, &reply, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(ids); i++)
        judge(verifier, json_object_get(reply, "receipts"), json_array_get(commits, first + i));
    return 0;
}

/* For commits that were rebased or merged on the host, those who published the originals too. */
static void add_publishers(struct table *table, const json_t *receipt)
{
    CLEANUP(strings_done) struct strings workers = {0};
    const json_t *lineages = json_object_get(receipt, "replaced_lineages");
    for (size_t i = 0; i < json_array_size(lineages); i++) {
        const json_t *lineage = json_array_get(lineages, i);
        const char *actor =
            json_peek_text(json_array_get(lineage, json_array_size(lineage) - 1), "actor");
        if (strcmp(actor, json_peek_text(receipt, "actor")) != 0)
            strings_add(&workers, actor);
    }
    strings_sort_unique(&workers);
    CLEANUP(string_free) char *names = strings_join(&workers, ", ");
    table_printf(table, "%s%s%s", names, names[0] ? " via " : "", json_peek_text(receipt, "actor"));
}

static void print_verdict(const json_t *commits, size_t missing)
{
    CLEANUP(table_done) struct table table = table_with_headings("COMMIT\tPUBLISHED BY\tSUBJECT");
    size_t count = json_array_size(commits);
    for (size_t i = 0; i < count; i++) {
        const json_t *entry = json_array_get(commits, i);
        const json_t *receipt = json_object_get(entry, "receipt");
        if (receipt && missing > 0)
            continue;
        table_printf(&table, "%.12s", json_peek_text(entry, "commit"));
        if (receipt)
            add_publishers(&table, receipt);
        else
            table_add_member(&table, entry, "problem");
        table_add_member(&table, entry, "subject");
    }
    if (count > 0)
        table_print(&table);
    printf("%zu of %zu commit%s %s a valid receipt.\n", missing ? missing : count, count,
           output_plural(count), missing ? "without" : "with");
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *directory = arguments_text(arguments, "--repo");
    CLEANUP(json_free) json_t *commits = json_array();
    CLEANUP(verifier_done) struct verifier verifier = {0};
    if (list_commits(arguments->operands.items[0], commits, err) < 0 ||
        repository_find(directory ? directory : ".", &verifier.repo, err) < 0 ||
        session_open(arguments, FALLBACK_ADMIN, &verifier.session, err) < 0 ||
        keys_fetch(verifier.session.client, &verifier.keys, err) < 0)
        return -1;
    for (size_t first = 0; first < json_array_size(commits); first += COMMITS_PER_REQUEST)
        if (judge_batch(&verifier, commits, first, err) < 0)
            return -1;

    size_t missing = 0;
    for (size_t i = 0; i < json_array_size(commits); i++)
        missing += !json_is_true(json_object_get(json_array_get(commits, i), "ok"));
    CLEANUP(json_free)
    json_t *document = json_pack("{s:b, s:O}", "ok", missing == 0, "commits", commits);
    if (!output_json(arguments, document))
        print_verdict(commits, missing);
    return missing == 0 ? STATUS_DONE : STATUS_REFUSED;
}

const struct verb verb_verify = {
    .name = "verify",
    .summary = "Check that each commit of a range has a signed receipt",
    .details = "A merge gate: it lists the commits that Writ did not publish, and exits 1.\n",
    .examples = "writ verify main..writ/api && git merge writ/api\n",
    .syntax = {"RANGE", 1, 1, .flags = {flags}},
    .run = run,
};
