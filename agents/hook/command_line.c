#include "agents/hook/command_line.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/home.h"
#include "base/path.h"

#define LABEL "the agent's command line"

/* Commas and spaces stand between rules, and also inside their brackets. */
static void add_rules(struct span text, json_t *rules)
{
    size_t start = 0;
    int depth = 0;
    for (size_t i = 0; i <= text.len; i++) {
        if (i < text.len && (depth > 0 || !strchr(", ", text.data[i]))) {
            depth += (text.data[i] == '(') - (text.data[i] == ')');
            continue;
        }
        if (i > start)
            json_array_append_new(rules, json_stringn(text.data + start, i - start));
        start = i + 1;
    }
}

static void add_given(const struct agent *agent, const char *project, struct span given,
                      struct settings_stack *settings)
{
    CLEANUP(string_free) char *text = span_dup(span_trim(given));
    CLEANUP(string_free) char *path = text[0] == '/' ? xstrdup(text) : path_join(project, text);
    if (text[0] == '{')
        *APPEND(settings->files, settings->count) =
            (struct settings_file){xstrdup(LABEL), .root = json_loads(text, 0, NULL)};
    else
        settings_stack_add(agent, path, SCOPE_USER, settings);
}

void command_line_add_settings(const struct agent *agent, const char *project,
                               struct settings_stack *settings)
{
    const char *pid = agent->hook->pid_variable ? setting_of(agent->hook->pid_variable) : NULL;
    CLEANUP(string_free) char *path = pid ? xconcat("/proc/", pid, "/cmdline") : NULL;
    CLEANUP(buf_wipe) struct buf line = {0};
    struct error gone;
    if (!path || file_read(path, SETTINGS_MAX_BYTES, &line, &gone) < 0)
        return;

    CLEANUP(json_free) json_t *denied = json_array();
    struct span flag = {"", 0};
    struct span rest = buf_span(&line);
    for (struct span word; span_next(&rest, '\0', &word);) {
        if (span_starts_with(word, "-") && (!span_next(&word, '=', &flag) || word.len == 0))
            continue;
        if (span_equals(flag, "--disallowedTools") || span_equals(flag, "--disallowed-tools")) {
            add_rules(word, denied);
        } else if (span_equals(flag, "--settings")) {
            add_given(agent, project, word, settings);
            flag.len = 0;
        }
    }
    if (json_array_size(denied) > 0)
        *APPEND(settings->files, settings->count) = (struct settings_file){
            xstrdup(LABEL), .root = json_pack("{s{sO}}", "permissions", "deny", denied)};
}
