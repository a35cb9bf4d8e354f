/* What /proc shows of the agent that started this hook, and of the agent's other children. */
#pragma once

#include "base/buf.h"

struct process {
    char state;
    long parent;
    long long start_ticks;
    long long used_ticks; /* of the processor */
    bool is_changing;     /* it is on its way into a program or out of one */
};

/* Reads /proc/PID/NAME. Leaves *out empty if the process is gone. */
void processes_read_file(long pid, const char *name, struct buf *out);

/* `name` is "stat", or that file of one of its threads. False if it is gone. */
bool processes_read_status(long pid, const char *name, struct process *out);

/* Gives this process, or the outermost shell around it, so that its parent is the agent. */
bool processes_find_hook(struct process *out);

/* Whether the agent is at a terminal, outside CI, and was not given one task with -p. */
bool processes_agent_is_interactive(void);
