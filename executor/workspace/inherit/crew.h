/* A few threads that take work only while a processor is free. Nothing is ever queued. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#define CREW_MAX_THREADS 8

struct crew {
    pthread_mutex_t lock; /* also for whatever the work shares */
    pthread_cond_t changed;
    struct hand {
        struct crew *crew;
        pthread_t thread;
        void *item; /* NULL while it is idle */
    } hands[CREW_MAX_THREADS];
    size_t started;
    size_t limit;
    size_t busy;
    bool is_over;
    void (*work)(void *item);
};

void crew_open(struct crew *out, void (*work)(void *item));

/* False if nobody is free, and the caller must do it. */
bool crew_offer(struct crew *crew, void *item);

/* False if some are still at work after that time. */
bool crew_await(struct crew *crew, long patience_ms);

/* Once all is done. No thread is left, so the process may fork again. */
void crew_close(struct crew *crew);
