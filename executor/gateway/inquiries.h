/*
 * The supervisor's side of `writ` in a sandbox: the program, and the socket on which it asks about
 * the run's own token. No process exists for that until a question comes, and then one for each
 * (inquiry.h). The supervisor itself reads nothing that the command wrote.
 */
#pragma once

#include "executor/gateway/inquiry.h"
#include "executor/lease/asks.h"

struct inquiries;

/* A socket that is made while the server admits the run, since making a file can take long. */
struct early_socket {
    char *path; /* NULL for none, as in the zero value */
    int listener;
};

/* After a failure there is none, and inquiries_open says why. */
void early_socket_open(const char *writ_home, struct early_socket *out);
void early_socket_done(struct early_socket *socket);

/* Of a run's socket. It is there with no listener only if the run's supervisor has died. */
MUST_USE char *inquiries_path(const char *writ_home, const char *run);

/* Adds both to the manifest. *out needs inquiries_close even after a failure. */
MUST_USE int inquiries_open(const struct inquiry_setting *setting, const struct early_socket *early,
                            struct manifest *manifest, struct inquiries **out, struct error *err);

/* One descriptor for all of them. When it is readable, inquiries_serve does not wait. */
int inquiries_fd(const struct inquiries *inquiries);
void inquiries_serve(struct inquiries *inquiries, struct asks *asks, struct denials *denials);

/* Once the run has followed its lease's grant: answers those that waited for a right in it. */
void inquiries_follow(struct inquiries *inquiries);

/* After the asks that were passed to inquiries_serve are freed. */
void inquiries_close(struct inquiries **inquiries);
