#include "executor/workspace/inherit/thread_pool.h"

#include <sched.h>
#include <sys/param.h>
#include <time.h>

void thread_pool_open(struct thread_pool *out, void (*work)(void *item))
{
    cpu_set_t allowed;
    int processors = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    *out = (struct thread_pool){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                                .limit = MIN((size_t)processors + 1, THREAD_POOL_MAX_THREADS),
                                .work = work};
}

static void *serve(void *context)
{
    struct pool_thread *member = context;
    struct thread_pool *pool = member->pool;
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_over) {
        void *item = member->item;
        if (!item) {
            pthread_cond_wait(&pool->changed, &pool->lock);
            continue;
        }
        pthread_mutex_unlock(&pool->lock);
        pool->work(item);
        pthread_mutex_lock(&pool->lock);
        member->item = NULL;
        if (--pool->busy == 0)
            pthread_cond_broadcast(&pool->changed);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static struct pool_thread *find_free(struct thread_pool *pool)
{
    for (size_t i = 0; i < pool->started; i++)
        if (!pool->threads[i].item)
            return &pool->threads[i];
    if (pool->started == pool->limit)
        return NULL;
    struct pool_thread *member = &pool->threads[pool->started];
    member->pool = pool;
    if (pthread_create(&member->thread, NULL, serve, member) != 0)
        return NULL;
    pool->started++;
    return member;
}

bool thread_pool_offer(struct thread_pool *pool, void *item)
{
    pthread_mutex_lock(&pool->lock);
    struct pool_thread *member = find_free(pool);
    if (member) {
        member->item = item;
        pool->busy++;
        pthread_cond_broadcast(&pool->changed);
    }
    pthread_mutex_unlock(&pool->lock);
    return member != NULL;
}

bool thread_pool_await(struct thread_pool *pool, long patience_ms)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    long nanoseconds = until.tv_nsec + patience_ms * 1000000;
    until = (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    pthread_mutex_lock(&pool->lock);
    while (pool->busy > 0 && pthread_cond_timedwait(&pool->changed, &pool->lock, &until) == 0)
        continue;
    bool is_done = pool->busy == 0;
    pthread_mutex_unlock(&pool->lock);
    return is_done;
}

void thread_pool_close(struct thread_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->is_over = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->started; i++)
        pthread_join(pool->threads[i].thread, NULL);
}
