#include "policy/decide/explanation.h"

json_t *explanation_add_part(struct explanation *explanation, const struct request *part,
                             enum effect effect)
{
    if (explanation->counts[effect]++ >= EXPLANATION_MAX_PARTS) {
        explanation->omitted++;
        return NULL;
    }
    json_t *layers = json_array();
    json_t *entry = json_object();
    json_put(entry, "action", json_bytes(action_name(part->action, part->application)));
    json_put(entry, "resource", json_bytes(part->resource));
    json_put(entry, "decision", json_bytes(effect_name(effect)));
    json_put(entry, "layers", layers);
    json_array_append_new(explanation->parts, entry);
    return layers;
}

json_t *explanation_of_layer(const struct layer *layer, const struct tally *tally,
                             const struct request *part)
{
    struct verdict verdict = {0};
    struct decision decision;
    verdict_add(&verdict, layer, tally, part);
    verdict_describe(&verdict, part, &decision);

    json_t *entry = json_object();
    json_put(entry, "layer",
             json_bytes(layer->token     ? "token"
                        : layer->managed ? "managed"
                                         : "policy"));
    json_put(entry, "token", json_bytes(layer->token));
    json_put(entry, "actor", json_bytes(layer->actor));
    json_put(entry, "decision", json_bytes(effect_name(decision.effect)));
    json_put(entry, "rule", json_bytes(decision.rule));
    json_put(entry, "reason", json_bytes(decision.reason));
    return entry;
}
