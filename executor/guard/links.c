#include "executor/guard/links.h"

#include "base/alloc.h"

json_t *links_pack(const struct path_judge *judge)
{
    json_t *links = json_array();
    for (size_t i = 0; i < judge->rules.count; i++) {
        const struct path_rule *rule = &judge->rules.items[i];
        if (rule->hops > 0)
            json_array_append_new(links,
                                  json_pack("[o, i, b, i, i]", json_bytes(rule->pattern),
                                            rule->role, rule->blanks, rule->hops, rule->kind));
    }
    return links;
}

void links_learn(struct path_judge *judge, const json_t *links)
{
    CLEANUP(path_rules_done) struct path_rules carried = {0};
    for (size_t i = 0; i < json_array_size(links); i++) {
        const json_t *link = json_array_get(links, i);
        CLEANUP(string_free) char *pattern = json_to_bytes(json_array_get(link, 0));
        path_rules_add(&carried,
                       (struct path_rule){
                           .pattern = pattern,
                           .role = (enum path_role)json_integer_value(json_array_get(link, 1)),
                           .blanks = json_is_true(json_array_get(link, 2)),
                           .hops = (unsigned)json_integer_value(json_array_get(link, 3)),
                           .kind = (enum deny_kind)json_integer_value(json_array_get(link, 4)),
                       });
    }
    path_judge_learn(judge, &carried);
}
