/* One table of fields gives both a tool's JSON Schema and the check of its input. */
#include <string.h>

#include "cli/mcp/tools.h"

static const struct {
    const char *name;
    const char *wording;
} types[] = {
    [FIELD_TEXT] = {"string", "text"},
    [FIELD_LIST] = {"array", "a list of texts"},
    [FIELD_NUMBER] = {"integer", "a whole number, not below 0"},
    [FIELD_SWITCH] = {"boolean", "true or false"},
};

const struct mcp_tool *mcp_tool_find(const char *name)
{
    for (const struct mcp_tool *tool = mcp_tools; tool->name; tool++)
        if (strcmp(tool->name, name) == 0)
            return tool;
    return NULL;
}

static json_t *schema_of(const struct mcp_tool *tool)
{
    json_t *properties = json_object();
    json_t *required = json_array();
    for (const struct mcp_field *field = tool->fields; field->name; field++) {
        json_t *property = json_pack("{ss ss}", "type", types[field->type].name, "description",
                                     field->description);
        if (field->type == FIELD_LIST)
            json_put(property, "items", json_pack("{ss}", "type", "string"));
        json_put(properties, field->name, property);
        if (field->presence == REQUIRED)
            json_array_append_new(required, json_string(field->name));
    }
    return json_pack("{ss so so sb}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}

json_t *mcp_tools_describe(void)
{
    json_t *list = json_array();
    for (const struct mcp_tool *tool = mcp_tools; tool->name; tool++)
        json_array_append_new(list, json_pack("{ss ss so s{sb}}", "name", tool->name, "description",
                                              tool->description, "inputSchema", schema_of(tool),
                                              "annotations", "readOnlyHint", tool->only_looks));
    return json_pack("{so}", "tools", list);
}

static bool has_type(const json_t *value, enum field_type type)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_string(json_array_get(value, i)))
            return false;
    switch (type) {
    case FIELD_TEXT:
        return json_is_string(value);
    case FIELD_LIST:
        return json_is_array(value);
    case FIELD_NUMBER:
        return json_is_integer(value) && json_integer_value(value) >= 0 &&
               json_integer_value(value) <= INT32_MAX;
    default:
        return json_is_boolean(value);
    }
}

/* In JSON Schema 30.0 is an integer, and some clients write every number so. */
static void drop_zero_fraction(json_t *input, const char *name)
{
    const json_t *value = json_object_get(input, name);
    double number = json_real_value(value);
    if (json_is_real(value) && number >= 0 && number <= INT32_MAX && number == (int32_t)number)
        json_put(input, name, json_integer((int32_t)number));
}

int mcp_tool_check(const struct mcp_tool *tool, json_t *input, struct error *err)
{
    CLEANUP(strings_done) struct strings names = {0};
    for (const struct mcp_field *field = tool->fields; field->name; field++) {
        strings_add(&names, field->name);
        if (json_is_null(json_object_get(input, field->name)))
            json_object_del(input, field->name);
        drop_zero_fraction(input, field->name);
        const json_t *value = json_object_get(input, field->name);
        if (value ? !has_type(value, field->type) : field->presence == REQUIRED)
            return error_set(err, ERR_USAGE, "%s needs \"%s\" to be %s", tool->name, field->name,
                             types[field->type].wording);
    }
    const char *const none[] = {NULL};
    return json_expect_keys(input, names.count ? (const char *const *)names.items : none, err);
}
