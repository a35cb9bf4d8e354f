/*
 * What the file guard knows, in its own process. It starts as a copy of the supervisor's, so all
 * that is borrowed lasts as long as the process does.
 */
#pragma once

#include "executor/guard/calls/call_context.h"
#include "executor/guard/closed_directories.h"
#include "executor/guard/outliner.h"
#include "executor/guard/supervisor_link.h"
#include "executor/guard/watches.h"
#include "executor/workspace/layer/private_layer.h"
#include "executor/workspace/undo/recorder.h"

struct guard {
    struct origins *origins;
    const struct manifest *manifest;
    struct path_judge *judge;
    bool traces;
    int64_t began_ms; /* as files are stamped, and before the command */

    struct call_context *call_context;
    struct supervisor_link supervisor_link;
    struct undo_recorder recorder;
    struct undo_set undo_set_before; /* the present change */
    struct private_layer layer;
    struct watches watches;
    struct outliner outliner;
    struct manifest covers; /* of new secrets, about to be mounted */
    struct strings covered; /* the paths of those that have been */
    struct closed_directories closed;
    char *undo_set_name; /* in a session: of the present round */
    struct grant *grant; /* the judge's, once the first has changed */
    size_t busy_turns;
    size_t layer_notices;
};
