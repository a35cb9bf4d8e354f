/* A few threads that take work only while a processor is free. Nothing is ever queued. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#define THREAD_POOL_MAX_THREADS 8

struct thread_pool {
    pthread_mutex_t lock; /* also for whatever the work shares */
    pthread_cond_t changed;
    struct pool_thread {
        struct thread_pool *pool;
        pthread_t thread;
        void *item; /* NULL while it is idle */
    } threads[THREAD_POOL_MAX_THREADS];
    size_t started;
    size_t limit;
    size_t busy;
    bool is_over;
    void (*work)(void *item);
};

void thread_pool_open(struct thread_pool *out, void (*work)(void *item));

/* False if nobody is free, and the caller must do it. */
bool thread_pool_offer(struct thread_pool *pool, void *item);

/* False if some are still at work after that time. */
bool thread_pool_await(struct thread_pool *pool, long patience_ms);

/* Once all is done. No thread is left, so the process may fork again. */
void thread_pool_close(struct thread_pool *pool);
