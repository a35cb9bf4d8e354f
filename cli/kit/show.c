#include "cli/kit/show.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/kit/output.h"
#include "cli/kit/verb.h"
#include "policy/mint/limits.h"

void show_member(struct table *table, const char *name, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (!json_is_string(value) && !json_is_integer(value) && json_array_size(value) == 0)
        return;
    table_add(table, name);
    table_add_member(table, object, key);
}

void show_time(struct table *table, const char *name, const json_t *object, const char *key)
{
    int64_t ahead_s = output_number(object, key) - clock_now_s();
    CLEANUP(buf_done) struct buf text = {0};
    time_format(&text, output_number(object, key));
    buf_add_text(&text, ahead_s > 0 ? " (in " : " (");
    duration_format(&text, imaxabs(ahead_s));
    buf_add_text(&text, ahead_s > 0 ? ")" : " ago)");
    table_add(table, name);
    table_add(table, buf_text(&text));
}

/* One to a line, since a right may hold spaces. */
static void show_each(struct table *table, const json_t *token, const char *key)
{
    const json_t *items = json_object_get(token, key);
    for (size_t i = 0; i < json_array_size(items); i++) {
        CLEANUP(string_free) char *item = json_to_bytes(json_array_get(items, i));
        table_add(table, i == 0 ? key : " ");
        table_add(table, item);
    }
}

/* As the flags that would set them. */
static void show_limits(struct table *table, const json_t *object)
{
    struct limits limits;
    struct error ignored;
    if (limits_from_json(object, &limits, &ignored) < 0 || !limits_any(&limits))
        return;
    CLEANUP(buf_done) struct buf flags = {0};
    if (limits.memory_bytes)
        buf_printf(&flags, " --memory %.10gM", (double)limits.memory_bytes / (1 << 20));
    if (limits.pids)
        buf_printf(&flags, " --pids %lld", (long long)limits.pids);
    if (limits.cpu_millis)
        buf_printf(&flags, " --cpu %g", (double)limits.cpu_millis / LIMITS_MILLIS_A_CPU);
    table_add(table, "limits");
    table_add(table, buf_text(&flags) + 1);
}

static void show_budget(struct table *table, const char *name, const json_t *token,
                        const char *used, const char *limit)
{
    if (!json_is_integer(json_object_get(token, limit)))
        return;
    table_add(table, name);
    table_printf(table, "%" PRId64 " of %" PRId64 " used", output_number(token, used),
                 output_number(token, limit));
}

void show_token(struct table *table, const json_t *token)
{
    static const char *const plain[] = {"actor", "id", "state", "ancestors", "repo", "home"};
    static const char *const lists[] = {"own", "allow", "ask", "deny"};
    for (size_t i = 0; i < COUNT(plain); i++)
        show_member(table, plain[i], token, plain[i]);
    show_member(table, "bound to", token, "dpop_jkt");
    show_time(table, "issued", token, "issued_at");
    show_time(table, "expires", token, "expires_at");
    show_budget(table, "runs", token, "runs_used", "max_runs");
    show_budget(table, "children", token, "children_used", "max_children");
    show_budget(table, "requests", token, "requests_used", "max_requests");
    show_limits(table, json_object_get(token, "limits"));
    if (json_is_true(json_object_get(token, "delegate_only"))) {
        table_add(table, "use");
        table_add(table, "delegation only");
    }
    for (size_t i = 0; i < COUNT(lists); i++)
        show_each(table, token, lists[i]);
    show_member(table, "unlisted", token, "unlisted");
}

void show_signed_token(const struct arguments *arguments, const json_t *reply)
{
    if (!output_json(arguments, reply))
        text_print(stdout, "%s\n", json_peek_text(reply, "token"));
}

int show_unanswered(const json_t *reply)
{
    const json_t *runs = json_object_get(reply, "runs_unanswered");
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        text_print(stderr,
                   "writ: run %s of %s did not answer\n"
                   "  it can publish nothing more, and stops when its lease runs out\n",
                   json_peek_text(run, "id"), json_peek_text(run, "actor"));
    }
    return json_array_size(runs) == 0 ? STATUS_DONE : STATUS_REFUSED;
}
