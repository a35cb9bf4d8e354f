/* A run's use of the network. */
#pragma once

#include "base/json.h"

/* What can become of an attempt to reach a host. */
enum host_event { HOST_CONNECTED, HOST_DENIED, HOST_ASKED, HOST_FAILED, HOST_EVENTS };

struct host_use {
    char *host;
    int64_t counts[HOST_EVENTS];
};

struct port_use {
    uint16_t inside;
    uint16_t outside;
};

/* The zero value is none. */
struct traffic {
    struct host_use *hosts;
    size_t host_count;
    struct port_use *ports;
    size_t port_count;
};

/* Sets "hosts", with at most `most` entries, and "ports". */
void traffic_put(const struct traffic *traffic, size_t most, json_t *object);
void traffic_put_ports(const struct traffic *traffic, json_t *object);

/* Reads those back, from another process of the run. Only its result needs traffic_done. */
MUST_USE struct traffic traffic_from_json(const json_t *object);
void traffic_done(struct traffic *traffic);
