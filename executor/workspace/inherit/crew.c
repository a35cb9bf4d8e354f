#include "executor/workspace/inherit/crew.h"

#include <sched.h>
#include <sys/param.h>
#include <time.h>

void crew_open(struct crew *out, void (*work)(void *item))
{
    cpu_set_t allowed;
    int processors = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    *out = (struct crew){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                         .limit = MIN((size_t)processors + 1, CREW_MAX_THREADS), .work = work};
}

static void *serve(void *context)
{
    struct hand *hand = context;
    struct crew *crew = hand->crew;
    pthread_mutex_lock(&crew->lock);
    while (!crew->is_over) {
        void *item = hand->item;
        if (!item) {
            pthread_cond_wait(&crew->changed, &crew->lock);
            continue;
        }
        pthread_mutex_unlock(&crew->lock);
        crew->work(item);
        pthread_mutex_lock(&crew->lock);
        hand->item = NULL;
        if (--crew->busy == 0)
            pthread_cond_broadcast(&crew->changed);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

static struct hand *find_free(struct crew *crew)
{
    for (size_t i = 0; i < crew->started; i++)
        if (!crew->hands[i].item)
            return &crew->hands[i];
    if (crew->started == crew->limit)
        return NULL;
    struct hand *hand = &crew->hands[crew->started];
    hand->crew = crew;
    if (pthread_create(&hand->thread, NULL, serve, hand) != 0)
        return NULL;
    crew->started++;
    return hand;
}

bool crew_offer(struct crew *crew, void *item)
{
    pthread_mutex_lock(&crew->lock);
    struct hand *hand = find_free(crew);
    if (hand) {
        hand->item = item;
        crew->busy++;
        pthread_cond_broadcast(&crew->changed);
    }
    pthread_mutex_unlock(&crew->lock);
    return hand != NULL;
}

bool crew_await(struct crew *crew, long patience_ms)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    long nanoseconds = until.tv_nsec + patience_ms * 1000000;
    until = (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    pthread_mutex_lock(&crew->lock);
    while (crew->busy > 0 && pthread_cond_timedwait(&crew->changed, &crew->lock, &until) == 0)
        continue;
    bool is_done = crew->busy == 0;
    pthread_mutex_unlock(&crew->lock);
    return is_done;
}

void crew_close(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    crew->is_over = true;
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
    for (size_t i = 0; i < crew->started; i++)
        pthread_join(crew->hands[i].thread, NULL);
}
