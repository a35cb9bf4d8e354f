#include "executor/paths/toolchain_scan.h"

#include "base/alloc.h"
#include "base/home.h"
#include "executor/paths/toolchains.h"
#include "git/repo/repository.h"
#include "policy/rules/preset.h"

static int default_grant(const char *home, struct grant **out, struct error *err)
{
    CLEANUP(rights_done) struct rights rights = {0};
    CLEANUP(policy_free) struct policy *policy = policy_default();
    if (preset_add(NULL, &rights, err) < 0)
        return -1;
    struct chain chain = {.links = {{"default", "agent", &rights}}, .count = 1, .home = home};
    CLEANUP(json_free) json_t *document = grant_to_json(&chain, policy);
    return grant_from_json(document, out, err);
}

/* Outside a repository, a place where no program lies stands in for one. */
static char *find_repo(void)
{
    struct error none;
    CLEANUP(string_free) char *repo = NULL;
    if (repository_find(".", &repo, &none) < 0 || !checkout_has(repo, ".git"))
        return xstrdup(MANIFEST_RUNTIME);
    return TAKE(repo);
}

int toolchain_scan_take(struct toolchain_scan *out, struct error *err)
{
    static const struct strings none = {0};
    CLEANUP(string_free) char *home = NULL;
    CLEANUP(string_free) char *writ_home = NULL;
    if (home_of_user(&home, err) < 0 || home_of_writ(&writ_home, err) < 0 ||
        default_grant(home, &out->grant, err) < 0)
        return -1;
    CLEANUP(string_free) char *repo = find_repo();
    CLEANUP(string_free) char *siblings = xconcat(repo, CHECKOUT_SUFFIX);
    STRINGS_ADD(&out->places, repo, siblings, home, writ_home);

    /* It needs no facts, since nothing in the repository is judged. */
    char *const *place = out->places.items;
    struct path_bounds bounds = {.root = place[0],
                                 .repo = place[0],
                                 .siblings = place[1],
                                 .home = place[2],
                                 .writ_home = place[3],
                                 .foreign = &none,
                                 .hooks = &none,
                                 .baseline = manifest_system_directories,
                                 .toolchains = &out->found};
    toolchains_find_on_path(&bounds, &out->found);
    if (path_judge_open(out->grant, &bounds, &out->judge, err) < 0)
        return -1;
    out->hidden.judge = &out->judge;
    hidden_programs_check_all(&out->hidden);
    return 0;
}

void toolchain_scan_done(struct toolchain_scan *scan)
{
    hidden_programs_done(&scan->hidden);
    path_judge_done(&scan->judge);
    grant_free(&scan->grant);
    toolchains_done(&scan->found);
    strings_done(&scan->places);
}
