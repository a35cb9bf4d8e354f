#include "tests/unit/lines.h"

struct decision line_decide(const struct family *family, const char *line, bool sandboxed)
{
    struct error err;
    struct site site = {{FAMILY_ROOT, FAMILY_HOME}, .sandboxed = sandboxed};
    CLEANUP(request_done) struct request request = {0};
    SUCCEEDS(request_from_line(line, &site, &request, &err));
    struct decision decision;
    chain_decide(&family->chain, family->policy, &request, &decision);
    return decision;
}

void lines_expect(const struct family *family, const char *const *lines, size_t count,
                  bool sandboxed, enum effect effect)
{
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        struct decision decision = line_decide(family, lines[i], sandboxed);
        if (decision.effect != effect)
            print_error("%s\n  %s\n", lines[i], decision.reason);
        wrong += decision.effect != effect;
    }
    CHECK(wrong == 0, "%zu lines did not get %s", wrong, effect_name(effect));
}

struct family *bearer_holding(struct wish wish)
{
    struct family *family = family_new(NULL);
    family_add(family, "web", wish);
    return family;
}

struct family *bearer_minted(const char *preset)
{
    struct error err;
    struct family *family = family_new(NULL);
    SUCCEEDS(family_mint(family, "web", (struct wish){.preset = preset}, &err));
    return family;
}

struct family *bearer_listing(void)
{
    return bearer_holding(
        (struct wish){.allow = "exec:git *,exec:make *,exec:grep *,exec:echo *,exec:cat *,write:**",
                      .ask = "exec:git commit *",
                      .deny = "exec:git push *,exec:rm -rf *"});
}

struct family *bearer_denying(void)
{
    return bearer_holding((struct wish){.allow = "exec:*,write:**",
                                        .deny =
                                            "exec:git push *,exec:rm -rf *,exec:rm /home/me/.cache,"
                                            "exec:npm publish * --tag latest"});
}
