#include "cli/swarm/problems.h"

#include "base/text.h"
#include "cli/kit/output.h"

void problems_add(json_t *problems, const char *worker, const struct error *problem)
{
    json_t *entry = json_pack("{s:o}", "worker", json_bytes(worker));
    json_put(entry, "error", json_string(error_code_name(problem->code)));
    json_put(entry, "message", json_bytes(problem->message));
    json_array_append_new(problems, entry);
}

int problems_print(const json_t *problems, const struct arguments *arguments)
{
    size_t count = json_array_size(problems);
    for (size_t i = 0; i < count; i++) {
        const json_t *entry = json_array_get(problems, i);
        text_print(stderr, "writ: %s: %s\n", json_peek_text(entry, "worker"),
                   json_peek_text(entry, "message"));
    }
    const char *code = json_peek_text(json_array_get(problems, 0), "error");
    struct error summary;
    error_format(&summary, error_code_named(code), "the plan has %zu problem%s; no worker started",
                 count, output_plural(count));
    CLEANUP(json_free)
    json_t *document = json_pack("{s:s, s:s, s:O}", "error", code, "message", summary.message,
                                 "problems", problems);
    output_json(arguments, document);
    return output_failure(&summary, false);
}
