/* The user's settings and instructions, on their way into an agent's private home. */
#include "agents/scrub.h"
#include "agents/settings.h"
#include "base/formats/document.h"
#include "base/formats/toml.h"
#include "policy/pattern/name.h"
#include "tests/fuzz/fuzz.h"

/* So that settings_set nests no deeper than jansson would parse. */
#define MEMBER_MAX_BYTES 2048

#define KEY "q7Zp2Lx9Vb4Nc8Tk1Rw6"

/* What is written reads back, and is then written the same. */
static void fuzz_toml(const struct input *input)
{
    struct error err = {0};
    CLEANUP(json_free) json_t *settings = NULL;
    CLEANUP(json_free) json_t *again = NULL;
    CLEANUP(strings_done) struct strings removed = {0};
    CLEANUP(buf_done) struct buf first = {0};
    CLEANUP(buf_done) struct buf second = {0};
    CLEANUP(buf_done) struct buf text = {0};
    put_file("config.toml", input->bytes);
    if (!accepted(document_read_text("config.toml", input->bytes.len, &text, &err), &err) ||
        !accepted(toml_parse(buf_text(&text), &settings, &err), &err))
        return;
    scrub_settings(settings, &removed);
    settings_format("config.toml", settings, &first);
    HOLDS(toml_parse(buf_text(&first), &again, &err) == 0);
    settings_format("config.toml", again, &second);
    HOLDS(same_bytes(buf_span(&first), buf_span(&second)));
}

/* Fields: settings, and the member that gets a key. Neither the copy nor the notice has it. */
static void fuzz_planted_key(const struct input *input)
{
    CLEANUP(json_free) json_t *settings = json_or_null(input->fields[0]);
    const char *member = input->fields[1];
    if (!json_is_object(settings) || strlen(member) > MEMBER_MAX_BYTES ||
        member[strspn(member, NAME_ALNUM ".")] ||
        memmem(input->bytes.data, input->bytes.len, KEY, strlen(KEY)))
        return;
    settings_set(settings, member, json_string(KEY));
    CLEANUP(strings_done) struct strings removed = {0};
    CLEANUP(buf_done) struct buf text = {0};
    scrub_settings(settings, &removed);
    settings_format("settings.json", settings, &text);
    strings_summarize(&removed, removed.count, &text);
    HOLDS(!strstr(buf_text(&text), KEY));
}

/* Fields: what comes before a key in instructions, and what comes after it. */
static void fuzz_prose(const struct input *input)
{
    CLEANUP(string_free) char *text = xconcat(input->fields[0], " key " KEY " ", input->fields[1]);
    CLEANUP(buf_done) struct buf masked = {0};
    scrub_prose(text, &masked);
    HOLDS(scrub_finds_credential(text));
    HOLDS(!strstr(buf_text(&masked), KEY) || strstr(input->fields[0], KEY) ||
          strstr(input->fields[1], KEY));
}

const struct parser parsers[] = {{'t', fuzz_toml}, {'k', fuzz_planted_key}, {'p', fuzz_prose}, {0}};
