#include "base/alloc.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "cli/server/secrets.h"
#include "policy/pattern/name.h"

static const struct flag flags[] = {
    {"--url", FLAG_TEXT, "URL", "the one place where the key may be sent, with what is below it"},
    {"--header", FLAG_TEXT, "NAME", "the header that carries it (Authorization)"},
    {"--scheme", FLAG_TEXT, "WORD", "what precedes it there (Bearer, for Authorization)"},
    {"--git", FLAG_SWITCH, NULL,
     "carry git's fetches, its pushes of published commits, and no more"},
    {0},
};

static int run(const struct arguments *arguments, struct error *err)
{
    const char *name = arguments->operands.items[0];
    CLEANUP(session_done) struct session session = {0};
    CLEANUP(secret_free) char *key = NULL;
    if (arguments->operands.count > 1)
        return error_set(err, ERR_USAGE,
                         "expected NAME alone: the key goes on standard input, since arguments can "
                         "be seen by others");
    if (name_check_secret(name, err) < 0 ||
        session_open(arguments, FALLBACK_ADMIN, &session, err) < 0 ||
        secrets_read_key(name, &key, err) < 0)
        return -1;

    CLEANUP(json_free) json_t *binding = json_object();
    for (const struct flag *flag = flags; flag->name; flag++)
        if (arguments_have(arguments, flag->name))
            json_put(binding, flag->name + 2,
                     flag->kind == FLAG_TEXT ? json_bytes(arguments_text(arguments, flag->name))
                                             : json_true());
    CLEANUP(json_free) json_t *reply = NULL;
    if (secrets_store(&session, name, key, binding, &reply, err) < 0)
        return -1;
    if (!output_json(arguments, reply))
        output_line(stdout, "Stored for %s. A token can use it with: --allow secret:%s",
                    json_peek_text(reply, "url"), name);
    return STATUS_DONE;
}

const struct verb verb_secret_set = {
    .name = "secret set",
    .summary = "Store an API key that commands can use and never see",
    .details = "The key is read from standard input, or asked for at a terminal. The names\n"
               "anthropic, openai, gemini and AGENT-subscription need no flags. It replaces the\n"
               "whole of an earlier secret.\n",
    .examples = "writ secret set anthropic\n"
                "writ secret set search --url https://api.example.com/v2 --header x-api-key < key\n"
                "writ secret set forge --git --url https://git.example.com/shop/app.git\n",
    .syntax = {"NAME", 1, OPERANDS_UNLIMITED, .flags = {flags}},
    .run = run,
};
