/* The timer fires once and is set again by its handler, so that a waiting thread is left alone. */
#include "engine/kernels/courtesy.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

enum {
    TURN_NS = 150 * 1000
};

static void arm(nnt_courtesy *courtesy)
{
    courtesy->armed = true;
    timer_settime(courtesy->timer, 0, &(struct itimerspec){.it_value.tv_nsec = TURN_NS}, NULL);
}

static void on_timer(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)context;
    if (info->si_code != SI_TIMER)
        return;
    nnt_courtesy *courtesy = info->si_value.sival_ptr;
    int saved_errno = errno;
    courtesy->armed = false;
    if (courtesy->computing) {
        sched_yield();
        arm(courtesy);
    }
    errno = saved_errno;
}

bool nnt_courtesy_is_due(void)
{
    struct sigaction action = {.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO | SA_RESTART};
    return sched_getscheduler(0) == SCHED_IDLE && sigaction(SIGRTMIN, &action, NULL) == 0;
}

static void create_timer(nnt_courtesy *courtesy)
{
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID,
        .sigev_signo = SIGRTMIN,
        .sigev_value.sival_ptr = courtesy,
        ._sigev_un._tid = gettid(),
    };
    if (timer_create(CLOCK_MONOTONIC, &event, &courtesy->timer) < 0)
        return;
    courtesy->thread = gettid();
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGRTMIN);
    pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
}

void nnt_courtesy_begin(nnt_courtesy *courtesy)
{
    if (!courtesy->thread)
        create_timer(courtesy);
    courtesy->computing = true;
    if (courtesy->thread && !courtesy->armed)
        arm(courtesy);
}

void nnt_courtesy_end(nnt_courtesy *courtesy)
{
    courtesy->computing = false;
}

void nnt_courtesy_clear(nnt_courtesy *courtesy)
{
    if (courtesy->thread)
        timer_delete(courtesy->timer);
    courtesy->thread = 0;
}
