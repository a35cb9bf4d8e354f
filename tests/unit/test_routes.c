/* docs/openapi.json lists exactly the routes, fields and parameters of the server's table. */
#include <ctype.h>

#include "server/api/routes.h"
#include "tests/unit/support.h"

/* "post /v1/tokens/{}/renew for token; fields: ttl_seconds; query: ". Sorts the two lists. */
static char *summary(const char *method, const char *path, const char *access,
                     struct strings *fields, struct strings *query)
{
    struct buf text = {0};
    for (const char *at = method; *at; at++)
        buf_add_char(&text, (char)tolower(*at));
    buf_add_char(&text, ' ');
    for (const char *at = path; *at; at++) {
        bool varies = *at == '*' || *at == '{';
        buf_add(&text, varies ? "{}" : at, varies ? 2 : 1);
        at += *at == '{' ? strcspn(at, "}") : 0;
    }
    strings_sort_unique(fields);
    strings_sort_unique(query);
    CLEANUP(string_free) char *field_list = strings_join(fields, " ");
    CLEANUP(string_free) char *query_list = strings_join(query, " ");
    buf_printf(&text, " for %s; fields: %s; query: %s", access, field_list, query_list);
    return buf_take(&text);
}

static char *summary_of_route(const struct route *route)
{
    static const char *const levels[] = {[ACCESS_ADMIN_TOKEN] = "admin.token",
                                         [ACCESS_ADMIN] = "admin:",
                                         [ACCESS_LEASE] = "lease",
                                         [ACCESS_TOKEN] = "token",
                                         [ACCESS_PUBLIC] = "public"};
    CLEANUP(strings_done) struct strings fields = {0};
    CLEANUP(strings_done) struct strings query = {0};
    for (const char *const *name = route->fields; name && *name; name++)
        strings_add(&fields, *name);
    for (const char *const *name = route->parameters; name && *name; name++)
        strings_add(&query, *name);
    CLEANUP(string_free)
    char *access = xasprintf("%s%s", levels[route->access], route->right ? route->right : "");
    return summary(route->method, route->path, access, &fields, &query);
}

static char *summary_of_operation(const json_t *document, const char *method, const char *path,
                                  const json_t *operation)
{
    CLEANUP(strings_done) struct strings fields = {0};
    json_t *contents = json_object_get(json_object_get(operation, "requestBody"), "content");
    json_t *schema = json_object_get(json_object_iter_value(json_object_iter(contents)), "schema");
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach (json_object_get(schema, "properties"), name, unused)
        strings_add(&fields, name);

    CLEANUP(strings_done) struct strings query = {0};
    const json_t *shared = json_object_get(json_object_get(document, "components"), "parameters");
    const json_t *parameters = json_object_get(operation, "parameters");
    for (size_t i = 0; i < json_array_size(parameters); i++) {
        const json_t *parameter = json_array_get(parameters, i);
        const char *slash = strrchr(json_peek_text(parameter, "$ref"), '/');
        parameter = slash ? json_object_get(shared, slash + 1) : parameter;
        if (strcmp(json_peek_text(parameter, "in"), "query") == 0)
            strings_add(&query, json_peek_text(parameter, "name"));
    }
    return summary(method, path, json_peek_text(operation, "x-writ-access"), &fields, &query);
}

static void add_missing(struct buf *out, const char *what, const struct strings *these,
                        const struct strings *others)
{
    for (size_t i = 0; i < these->count; i++)
        if (!strings_contain(others, these->items[i]))
            buf_printf(out, "\n  only in %s: %s", what, these->items[i]);
}

TEST(the_description_and_the_table_agree)
{
    CLEANUP(strings_done) struct strings served = {0};
    for (size_t i = 0; route_at(i); i++)
        strings_adopt(&served, summary_of_route(route_at(i)));

    struct error err;
    CLEANUP(json_free) json_t *document = NULL;
    SUCCEEDS(json_parse(openapi_text(), &document, &err));
    CLEANUP(strings_done) struct strings described = {0};
    const char *path = NULL;
    json_t *methods = NULL;
    json_object_foreach (json_object_get(document, "paths"), path, methods) {
        const char *method = NULL;
        json_t *operation = NULL;
        json_object_foreach (methods, method, operation)
            strings_adopt(&described, summary_of_operation(document, method, path, operation));
    }

    CLEANUP(buf_done) struct buf differences = {0};
    add_missing(&differences, "server/api/routes.c", &served, &described);
    add_missing(&differences, "docs/openapi.json", &described, &served);
    CHECK(served.count > 0 && differences.len == 0, "%s", buf_text(&differences));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_description_and_the_table_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
