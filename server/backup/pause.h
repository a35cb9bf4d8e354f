/* How a restore borrows the home from a running server, which then starts again as it was. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "base/error.h"

#define PAUSE_SIGNAL SIGUSR1

struct pause {
    char *home;
    bool was_running;
    int start_fd;   /* keeps `writ` from starting a server */
    int restore_fd; /* keeps the paused one from starting */
    int home_fd;
};

#define PAUSE_NONE                                      \
    {                                                   \
        .start_fd = -1, .restore_fd = -1, .home_fd = -1 \
    }

/* Returns once no server has the home. *out is PAUSE_NONE, and needs pause_end after a failure. */
MUST_USE int pause_begin(const char *home, struct pause *out, struct error *err);

/* Gives the home back. False if a server was running and does not return. */
bool pause_end(struct pause *pause);

/* For a server that has stopped on PAUSE_SIGNAL. Returns once it may start again. */
MUST_USE int pause_await_end(struct error *err);
