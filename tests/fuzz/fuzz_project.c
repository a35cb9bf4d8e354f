/* A repository's writ.json. */
#include "base/path.h"
#include "base/text.h"
#include "policy/rules/rights.h"
#include "project/project.h"
#include "tests/fuzz/fuzz.h"

static void check_paths(const struct strings *patterns)
{
    for (size_t i = 0; i < patterns->count; i++) {
        CLEANUP(string_free) char *inside = xconcat("/repo/", patterns->items[i]);
        CLEANUP(string_free) char *normal = path_normalize(inside);
        HOLDS(same_text(inside, normal) && !text_starts_with(patterns->items[i], "~"));
    }
    HOLDS(!project_paths_match(patterns, ".git") && !project_paths_match(patterns, ".git/config"));
}

static void fuzz_file(const struct input *input)
{
    struct error err = {0};
    CLEANUP(project_done) struct project project = {0};
    if (!accepted(project_parse(PROJECT_FILE, input->bytes, &project, &err), &err))
        return;
    check_paths(&project.share);
    check_paths(&project.setup.inputs);
    for (size_t i = 0; i < project.env.count; i++)
        HOLDS(strchr(project.env.items[i], '=') > project.env.items[i] &&
              !text_starts_with(project.env.items[i], RESERVED_VARIABLES));
    CLEANUP(rights_done) struct rights denies = {0};
    HOLDS(rights_add_all(&denies, EFFECT_DENY, &project.deny, &err) == 0 ||
          err.code == ERR_TOO_LARGE);
}

const struct parser parsers[] = {{'w', fuzz_file}, {0}};
