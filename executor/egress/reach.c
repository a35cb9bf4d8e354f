#include "executor/egress/reach.h"

#include "base/alloc.h"
#include "policy/pattern/host.h"

enum effect reach_host(const struct grant *grant, const char *resource, struct error *why)
{
    if (grant_require(grant, ACTION_NET, resource, NULL, why) == 0)
        return EFFECT_ALLOW;
    return why->code == ERR_NEEDS_APPROVAL ? EFFECT_ASK : EFFECT_DENY;
}

enum effect reach_name(const struct grant *grant, const char *name, struct error *why)
{
    /* The bare name stands for each port that no rule mentions. */
    enum effect best = reach_host(grant, name, why);
    for (size_t i = 0; i < grant->layer_count; i++) {
        for (size_t j = 0; j < grant->layers[i].rule_count && best != EFFECT_ALLOW; j++) {
            const struct rule *rule = &grant->layers[i].rules[j];
            if (rule->action != ACTION_NET)
                continue;
            struct span host;
            struct span port;
            host_split(span_of(rule->pattern), &host, &port);
            CLEANUP(string_free) char *resource = xasprintf("%s:%s", name, port.data);
            if (port.len == 0 || !host_matches(rule->pattern, resource))
                continue;
            struct error ignored;
            enum effect effect = reach_host(grant, resource, &ignored);
            best = effect > best ? effect : best;
        }
    }
    return best;
}

static bool layer_names(const struct layer *layer, const char *resource, bool in_deny)
{
    for (size_t i = 0; i < layer->rule_count; i++) {
        const struct rule *rule = &layer->rules[i];
        if (rule->action == ACTION_NET && (rule->effect == EFFECT_DENY) == in_deny &&
            rule->pattern[0] != '*' && host_matches(rule->pattern, resource))
            return true;
    }
    return false;
}

static bool every_token_names(const struct grant *grant, const char *resource)
{
    for (size_t i = 0; i < grant->layer_count; i++)
        if (grant->layers[i].token && !layer_names(&grant->layers[i], resource, false))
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
            if (layer_names(&grant->layers[j], spellings.items[i], true))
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
