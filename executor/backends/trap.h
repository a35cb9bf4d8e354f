/*
 * The trap: a seccomp filter that holds the command's connect() calls until egress has seen them.
 * It opens the way out and guards nothing: a call that slips past it, or is changed after it was
 * read, meets a network with no route.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* For filters: where an argument's low half is, and the bits of a socket's type. */
#define TRAP_LOW_WORD (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0)
#define TRAP_SOCKET_TYPE_MASK 0xf

/* A call that waits for trap_answer or trap_release. */
struct trapped {
    uint64_t id;
    pid_t thread;
    int socket;         /* the caller's number for it */
    char address[28];   /* as much as an IPv6 address takes */
    size_t address_len; /* 0 unless the call is a connect() whose address could be read */
};

/* In init, for itself and all that it starts. Gives the descriptor that hears of calls, or -1. */
MUST_USE int trap_set(struct error *err);

/* The same with another filter. */
struct sock_fprog;
MUST_USE int trap_install(const struct sock_fprog *program, struct error *err);

/* Call it when `trap` is readable. False if the caller has gone. */
MUST_USE bool trap_receive(int trap, struct trapped *out);

/* A copy of the caller's socket, or -1 and errno. */
MUST_USE int trap_take_socket(int trap, const struct trapped *call);

/* Lets the kernel carry out the call. */
void trap_release(int trap, uint64_t id);

/* Ends the call with 0 or an errno. One that has ended already is left alone. */
void trap_answer(int trap, uint64_t id, int result);
