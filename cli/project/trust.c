#include "project/trust.h"

#include "base/alloc.h"
#include "base/path.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/project/consent.h"
#include "cli/worktree/repo_context.h"

static const struct flag flags[] = {
    {"--yes", FLAG_SWITCH, NULL, "trust it without being asked"},
    {"--withdraw", FLAG_SWITCH, NULL, "stop trusting it"},
    {0},
};

/* The bytes that are shown are the bytes that are trusted, whatever the file becomes meanwhile. */
static int give(const struct arguments *arguments, const char *checkout, const char *writ_home,
                struct error *err)
{
    CLEANUP(string_free) char *path = path_join(checkout, PROJECT_FILE);
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(project_done) struct project project = {0};
    if (project_read(checkout, &text, err) < 0)
        return err->code == ERR_NOT_FOUND
                   ? error_set(err, ERR_USAGE, "%s; `writ init` writes one", err->message)
                   : -1;
    if (project_parse(path, buf_span(&text), &project, err) < 0)
        return -1;
    consent_show(path, buf_span(&text));
    if (trust_of(checkout, writ_home, buf_span(&text)) == PROJECT_TRUSTED)
        return 0;
    if (consent_ask(arguments, "Run its commands, and give its rights to workers?", err) < 0)
        return -1;
    return trust_give(checkout, writ_home, buf_span(&text), err);
}

static int run(const struct arguments *arguments, struct error *err)
{
    bool withdraws = arguments_have(arguments, "--withdraw");
    CLEANUP(string_free) char *checkout = NULL;
    CLEANUP(string_free) char *writ_home = NULL;
    if (withdraws && arguments_have(arguments, "--yes"))
        return error_set(err, ERR_USAGE, "--withdraw asks nothing; leave out --yes");
    if (consent_locate(arguments, &checkout, &writ_home, err) < 0 ||
        (withdraws ? trust_withdraw(checkout, writ_home, err)
                   : give(arguments, checkout, writ_home, err)) < 0)
        return -1;

    CLEANUP(string_free) char *path = path_join(checkout, PROJECT_FILE);
    CLEANUP(json_free)
    json_t *result = json_pack("{s:o, s:b}", "path", json_bytes(path), "trusted", !withdraws);
    if (!output_json(arguments, result))
        output_line(stdout, "%s: %s", withdraws ? "no longer trusted" : "trusted", path);
    return STATUS_DONE;
}

const struct verb verb_trust = {
    .name = "trust",
    .summary = "Let the repository's writ.json take effect",
    .details = "It shows the file and asks. The trust is for this content in this repository, so\n"
               "any change ends it. The file's denies apply without trust.\n",
    .examples = "writ trust\n"
                "writ trust --withdraw\n",
    .syntax = {"", 0, 0, .flags = {flags, repo_flags}},
    .host_only = true,
    .run = run,
};
