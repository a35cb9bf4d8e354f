#include "executor/egress/reach.h"

#include "base/alloc.h"
#include "policy/pattern/host.h"

enum effect reach_host(const struct grant *grant, const char *resource, struct error *why)
{
    if (grant_require(grant, ACTION_NET, resource, NULL, why) == 0)
        return EFFECT_ALLOW;
    return why->code == ERR_NEEDS_APPROVAL ? EFFECT_ASK : EFFECT_DENY;
}

struct port_search {
    const struct grant *grant;
    const char *name;
    enum effect best;
};

static void try_port(void *context, const struct rule *rule)
{
    struct port_search *search = context;
    if (rule->action != ACTION_NET || search->best == EFFECT_ALLOW)
        return;
    struct span host;
    struct span port;
    host_split(span_of(rule->pattern), &host, &port);
    CLEANUP(string_free) char *resource = xasprintf("%s:%s", search->name, port.data);
    if (port.len == 0 || !host_matches(rule->pattern, resource))
        return;
    struct error ignored;
    enum effect effect = reach_host(search->grant, resource, &ignored);
    search->best = effect > search->best ? effect : search->best;
}

enum effect reach_name(const struct grant *grant, const char *name, struct error *why)
{
    /* The bare name stands for each port that no rule mentions. */
    struct port_search search = {grant, name, reach_host(grant, name, why)};
    struct error invalid;
    CLEANUP(request_done) struct request request = {0};
    if (request_make(ACTION_NET, name, NULL, &request, &invalid) < 0)
        return search.best;
    for (size_t i = 0; i < grant->layer_count; i++)
        grant_each_rule(grant, i, &request, try_port, &search);
    return search.best;
}

struct naming {
    const char *resource;
    bool in_deny;
    bool is_named;
};

static void look_for_name(void *context, const struct rule *rule)
{
    struct naming *naming = context;
    naming->is_named |= rule->action == ACTION_NET &&
                        (rule->effect == EFFECT_DENY) == naming->in_deny &&
                        rule->pattern[0] != '*' && host_matches(rule->pattern, naming->resource);
}

static bool layer_names(const struct grant *grant, size_t layer, const char *resource, bool in_deny)
{
    struct naming naming = {resource, in_deny, false};
    grant_each_rule(grant, layer, &(struct request){ACTION_NET, .resource = (char *)resource},
                    look_for_name, &naming);
    return naming.is_named;
}

static bool every_token_names(const struct grant *grant, const char *resource)
{
    for (size_t i = 0; i < grant->layer_count; i++)
        if (grant->layers[i].token && !layer_names(grant, i, resource, false))
            return false;
    return true;
}

static struct strings spellings_of(const struct endpoint *endpoint)
{
    struct strings spellings = {0};
    if (endpoint_is_localhost(endpoint))
        strings_adopt(&spellings, xasprintf("localhost:%u", endpoint->port));
    strings_adopt(&spellings, endpoint_text(endpoint));
    return spellings;
}

char *reach_spelling(const struct grant *grant, const struct endpoint *endpoint)
{
    CLEANUP(strings_done) struct strings spellings = spellings_of(endpoint);
    for (size_t i = 0; i < spellings.count; i++)
        if (every_token_names(grant, spellings.items[i]))
            return xstrdup(spellings.items[i]);
    return NULL;
}

enum effect reach_address(const struct grant *grant, const struct endpoint *endpoint, bool by_name,
                          struct error *why)
{
    CLEANUP(strings_done) struct strings spellings = spellings_of(endpoint);
    for (size_t i = 0; i < spellings.count; i++)
        for (size_t j = 0; j < grant->layer_count; j++)
            if (layer_names(grant, j, spellings.items[i], true))
                return reach_host(grant, spellings.items[i], why);

    const char *plain = spellings.items[0];
    enum address_class class = endpoint_class(endpoint);
    if (class == ADDRESS_PUBLIC)
        return by_name ? EFFECT_ALLOW : reach_host(grant, plain, why);
    CLEANUP(string_free) char *spelling = reach_spelling(grant, endpoint);
    if (spelling)
        return reach_host(grant, spelling, why);

    const char *quote = plain[0] == '[' ? "'" : "";
    error_format(
        why, ERR_DENIED,
        "refused: net \"%s\"\n  a %s address must be named, with no wildcard, by the token "
        "and its ancestors; ask its parent or an admin for: writ token grant %s %snet:%s%s",
        plain, address_class_name(class), grant->layers[0].token, quote, plain, quote);
    why->grantable = true;
    return EFFECT_DENY;
}

enum effect reach_sift(const struct grant *grant, struct addresses *addresses, struct error *why)
{
    error_format(why, ERR_DENIED, "it has no address");
    enum effect best = EFFECT_DENY;
    size_t kept = 0;
    for (size_t i = 0; i < addresses->count; i++) {
        enum effect effect = reach_address(grant, &addresses->items[i], true, why);
        if (effect > best) {
            best = effect;
            kept = 0;
        }
        if (effect == best && effect != EFFECT_DENY)
            addresses->items[kept++] = addresses->items[i];
    }
    addresses->count = kept;
    return best;
}

bool reach_publishes(const struct grant *grant, uint16_t port)
{
    CLEANUP(string_free) char *resource = xasprintf("%u", port);
    struct error ignored;
    return grant_require(grant, ACTION_LISTEN, resource, NULL, &ignored) == 0;
}
