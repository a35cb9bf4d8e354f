#include "agents/launch.h"

#include "base/alloc.h"

const struct sign_in sign_in_anthropic = {
    "anthropic",         "an Anthropic API key", "sk-ant-",
    "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL",   .version = "/v1"};
const struct sign_in sign_in_openai = {"openai",         "an OpenAI API key", "sk-",
                                       "OPENAI_API_KEY", "OPENAI_BASE_URL",   .version = ""};
const struct sign_in sign_in_gemini = {
    "gemini",         "a Gemini API key",       "AIza",
    "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", .version = "/v1beta"};

const struct sign_in *launch_sign_in(const struct agent_launch *launch,
                                     const struct strings *secrets)
{
    for (const struct sign_in *const *each = launch->sign_ins; *each; each++)
        if (strings_contain(secrets, (*each)->secret))
            return *each;
    return NULL;
}

char *launch_url(const struct agent_link *link, const struct sign_in *sign_in)
{
    return xconcat(link->broker, "/", sign_in->secret);
}

bool launch_has_flag(const struct strings *given, const char *const flags[])
{
    for (; *flags; flags++)
        for (size_t i = 0; i < given->count; i++)
            if (span_equals((struct span){given->items[i], strcspn(given->items[i], "=")}, *flags))
                return true;
    return false;
}
