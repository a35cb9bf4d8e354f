#include "executor/protocol/traffic.h"

#include <stdlib.h>

#include "base/alloc.h"

static const char *const counters[HOST_EVENTS] = {
    [HOST_CONNECTED] = "connected",
    [HOST_DENIED] = "denied",
    [HOST_ASKED] = "asked",
    [HOST_FAILED] = "failed_to_connect",
};

void traffic_put(const struct traffic *traffic, size_t most, json_t *object)
{
    json_t *hosts = json_array();
    for (size_t i = 0; i < traffic->host_count && i < most; i++) {
        json_t *entry = json_pack("{s:o}", "host", json_bytes(traffic->hosts[i].host));
        for (size_t event = 0; event < HOST_EVENTS; event++)
            json_put(entry, counters[event], json_integer(traffic->hosts[i].counts[event]));
        json_array_append_new(hosts, entry);
    }
    json_put(object, "hosts", hosts);
    json_put_omitted(object, "hosts", traffic->host_count);
    traffic_put_ports(traffic, object);
}

void traffic_put_ports(const struct traffic *traffic, json_t *object)
{
    json_t *ports = json_array();
    for (size_t i = 0; i < traffic->port_count; i++)
        json_array_append_new(ports, json_pack("{s:i, s:i}", "port", traffic->ports[i].inside,
                                               "host_port", traffic->ports[i].outside));
    json_put(object, "ports", ports);
}

static int64_t number_at(const json_t *list, size_t index, const char *key)
{
    return json_integer_value(json_object_get(json_array_get(list, index), key));
}

struct traffic traffic_from_json(const json_t *object)
{
    struct traffic out = {0};
    const json_t *hosts = json_object_get(object, "hosts");
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        struct host_use *use = APPEND(out.hosts, out.host_count);
        use->host = json_to_bytes(json_object_get(json_array_get(hosts, i), "host"));
        for (size_t event = 0; event < HOST_EVENTS; event++)
            use->counts[event] = number_at(hosts, i, counters[event]);
    }
    const json_t *ports = json_object_get(object, "ports");
    for (size_t i = 0; i < json_array_size(ports); i++)
        *APPEND(out.ports, out.port_count) = (struct port_use){
            (uint16_t)number_at(ports, i, "port"), (uint16_t)number_at(ports, i, "host_port")};
    return out;
}

void traffic_done(struct traffic *traffic)
{
    for (size_t i = 0; i < traffic->host_count; i++)
        free(traffic->hosts[i].host);
    free(traffic->hosts);
    free(traffic->ports);
    *traffic = (struct traffic){0};
}
