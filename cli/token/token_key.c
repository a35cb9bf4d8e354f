#include "base/alloc.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "executor/lease/possession.h"

static int run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(string_free) char *id = NULL;
    if (possession_key_id(&id, err) < 0)
        return -1;
    CLEANUP(json_free) json_t *result = json_pack("{ss}", "dpop_jkt", id);
    if (!output_json(arguments, result))
        puts(id);
    return STATUS_DONE;
}

const struct verb verb_token_key = {
    .name = "token key",
    .summary = "Print the thumbprint of your key, for tokens that only you can use",
    .details = "It is no secret. Whoever mints your token passes it as --bind-to. The key is\n"
               "$WRIT_HOME/dpop.key, and the first use makes it.\n",
    .examples = "writ token key\n",
    .run = run,
};
