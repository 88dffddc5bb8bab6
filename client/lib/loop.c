/* Schedules the calls of an event loop. Its descriptor is an epoll set of the sockets that their
 * fibers wait for, and of one timer for whatever is due first.
 *
 * Callbacks only append calls or mark them. A call leaves the list in its own step alone, so the
 * list can be walked across callbacks. */
#include "client/lib/loop.h"

#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "client/lib/client.h"
#include "client/lib/fiber.h"
#include "client/lib/transport.h"

enum {
    MAX_CALLS = 4096,
    MAX_EVENTS = 64,
    RECONNECT_MS = 100,
    FARTHEST_TIMER_SECONDS = 1 << 30,
};

static const size_t lane_widths[NNT_LANES] = {
    [NNT_LANE_INFERENCE] = 4, [NNT_LANE_SAMPLES] = 1, /* Which keeps them in order. */
    [NNT_LANE_JOBS] = 4,      [NNT_LANE_WATCHES] = 32,
    [NNT_LANE_CANCELS] = 4,   [NNT_LANE_OTHERS] = 8,
};

typedef struct pending_call {
    TAILQ_ENTRY(pending_call) sibling;
    nnt_loop *loop;
    uint64_t id;
    nnt_submission submission;
    nnt_region region;
    double submitted_seconds;
    uint64_t timeout_ms;
    double deadline_seconds;
    nnt_error interruption; /* Has a code once the call is to end early. */

    nnt_fiber *fiber; /* NULL while it waits for its lane. */
    nnt_awaited awaited;
    bool is_ready;
    nnt_error outcome;
} pending_call;

struct nnt_loop {
    nnt_client *client;
    pid_t process;
    int epoll_fd;
    int timer_fd;
    uint64_t timeout_ms;
    double absent_since_seconds; /* 0 unless the last attempt found no daemon. */

    TAILQ_HEAD(, pending_call) calls;
    size_t n_calls;
    size_t under_way[NNT_LANES];
    uint64_t last_id;
    bool is_dispatching;
    bool is_ending;
};

NNT_DEFINE_AUTO(nnt_loop, nnt_loop_free)

static bool is_inherited(const nnt_loop *loop)
{
    return loop->process != getpid();
}

static int check_usable(const nnt_loop *loop, nnt_error *err)
{
    if (is_inherited(loop))
        return nnt_fail(err, -ECHILD, "the loop belongs to the process that made it");
    if (loop->is_ending)
        return nnt_fail(err, -ECANCELED, "the loop is being freed");
    return 0;
}

/* Setting the timer also takes back an expiry that has not been read. */
static void wake_at(const nnt_loop *loop, double seconds)
{
    struct itimerspec when = {0};
    if (seconds < FARTHEST_TIMER_SECONDS) {
        when.it_value.tv_sec = (time_t)seconds;
        /* All zeros would stop the timer. */
        when.it_value.tv_nsec = (long)((seconds - (double)when.it_value.tv_sec) * 1e9) | 1;
    }
    timerfd_settime(loop->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
}

static void wake_now(const nnt_loop *loop)
{
    if (!loop->is_dispatching)
        wake_at(loop, 0);
}

static double due_seconds(const pending_call *call)
{
    nnt_lane lane = call->submission.lane;
    bool may_start = !call->fiber && call->loop->under_way[lane] < lane_widths[lane];
    if (may_start || call->is_ready || call->interruption.code)
        return 0;
    double until_seconds = call->awaited.until_seconds;
    return until_seconds < call->deadline_seconds ? until_seconds : call->deadline_seconds;
}

/* Nothing has been sent yet, so trying again repeats nothing. Calls that queue behind one another
 * share their patience, rather than each begin anew. */
static int await_daemon(pending_call *call, nnt_error *err)
{
    nnt_loop *loop = call->loop;
    for (;;) {
        NNT_AUTO_LEASE(lease);
        int rc = nnt_client_lease(loop->client, &lease, err);
        if (rc != -ECONNREFUSED || loop->client->may_start) {
            loop->absent_since_seconds = rc == 0 ? 0 : loop->absent_since_seconds;
            return rc;
        }
        double now = nnt_clock_seconds();
        if (loop->absent_since_seconds == 0)
            loop->absent_since_seconds = now;
        double patience = (double)loop->client->reconnect_seconds;
        if (now - loop->absent_since_seconds >= patience &&
            now - call->submitted_seconds >= patience)
            return rc;
        NNT_TRY(nnt_sleep_ms(RECONNECT_MS, err));
    }
}

static void perform(void *context)
{
    pending_call *call = context;
    nnt_error err = {0};
    int rc = await_daemon(call, &err);
    if (rc == 0) {
        nnt_error_set(&err, 0, "the call failed, and gave no reason");
        rc = call->submission.work(call->submission.work_context, call->loop->client, &err);
    }
    if (rc < 0)
        nnt_error_set(&call->outcome, rc, "%s", err.message);
}

static void finish(pending_call *call)
{
    nnt_loop *loop = call->loop;
    TAILQ_REMOVE(&loop->calls, call, sibling);
    loop->n_calls--;
    if (call->fiber)
        loop->under_way[call->submission.lane]--;
    nnt_fiber_free(call->fiber);
    nnt_region_clear(&call->region);
    if (call->submission.done && !is_inherited(loop))
        call->submission.done(call->submission.done_context,
                              call->outcome.code ? &call->outcome : NULL);
    free(call);
}

static bool start(pending_call *call)
{
    if (call->interruption.code) {
        call->outcome = call->interruption;
        return false;
    }
    if (nnt_fiber_new(perform, call, &call->interruption, &call->fiber, &call->outcome) < 0)
        return false;
    call->loop->under_way[call->submission.lane]++;
    return true;
}

/* Returns whether the call has more to do. A socket is in the set only while its fiber is
 * suspended, so it is never closed there: a forked child's copy would keep it in. */
static bool advance(pending_call *call)
{
    int epoll_fd = call->loop->epoll_fd;
    if (call->awaited.fd >= 0 && epoll_fd >= 0)
        epoll_ctl(epoll_fd, EPOLL_CTL_DEL, call->awaited.fd, NULL);
    const nnt_awaited *awaited = nnt_fiber_resume(call->fiber, call->is_ready);
    if (!awaited)
        return false;
    call->is_ready = false;
    call->awaited = *awaited;
    /* poll() and epoll give their events the same numbers. */
    struct epoll_event event = {.events = (uint32_t)awaited->events, .data.ptr = call};
    if (awaited->fd >= 0 && epoll_ctl(epoll_fd, EPOLL_CTL_ADD, awaited->fd, &event) < 0) {
        nnt_error_set_errno(&call->interruption, "cannot wait for the daemon");
        call->awaited.fd = -1;
    }
    return true;
}

/* Gives each call one step. Those that callbacks start are left for the next time, so that a chain
 * of them cannot keep the app from its other work. */
static void step_calls(nnt_loop *loop)
{
    uint64_t last_id = loop->last_id;
    double now = nnt_clock_seconds();
    for (pending_call *call = TAILQ_FIRST(&loop->calls), *next; call && call->id <= last_id;
         call = next) {
        next = TAILQ_NEXT(call, sibling);
        if (now >= call->deadline_seconds && !call->interruption.code)
            nnt_fail_timeout(call->timeout_ms, &call->interruption);
        if (now < due_seconds(call))
            continue;
        if (!(call->fiber || start(call)) || !advance(call))
            finish(call);
    }
}

static void set_timer(const nnt_loop *loop)
{
    double first_seconds = NNT_NEVER;
    const pending_call *call;
    TAILQ_FOREACH (call, &loop->calls, sibling) {
        double seconds = due_seconds(call);
        first_seconds = seconds < first_seconds ? seconds : first_seconds;
    }
    wake_at(loop, first_seconds);
}

static void cancel(pending_call *call)
{
    if (!call->interruption.code)
        nnt_error_set(&call->interruption, -ECANCELED, "the call was cancelled");
}

/* An interrupted fiber never waits again, so one more step ends every call. */
static void destroy(nnt_loop *loop)
{
    /* A forked child shares the set with its parent, and must take nothing out of it. */
    if (is_inherited(loop))
        nnt_close(&loop->epoll_fd);
    loop->is_dispatching = true;
    step_calls(loop);
    nnt_close(&loop->epoll_fd);
    nnt_close(&loop->timer_fd);
    nnt_disconnect(loop->client);
    free(loop);
}

int nnt_loop_new(const nnt_client *client, nnt_loop **loop, nnt_error *err)
{
    NNT_AUTO(nnt_loop) made = nnt_malloc(sizeof *made);
    if (!made)
        return nnt_fail_memory(err);
    *made = (nnt_loop){
        .process = getpid(),
        .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
        .timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
        .timeout_ms = client->timeout_ms,
    };
    TAILQ_INIT(&made->calls);
    struct epoll_event expiry = {.events = EPOLLIN};
    if (made->epoll_fd < 0 || made->timer_fd < 0 ||
        epoll_ctl(made->epoll_fd, EPOLL_CTL_ADD, made->timer_fd, &expiry) < 0)
        return nnt_fail_errno(err, "cannot make the loop's descriptor");
    NNT_TRY(nnt_client_twin(client, &made->client, err));
    *loop = NNT_MOVE(made);
    return 0;
}

void nnt_loop_free(nnt_loop *loop)
{
    if (!loop)
        return;
    loop->is_ending = true;
    pending_call *call;
    TAILQ_FOREACH (call, &loop->calls, sibling)
        cancel(call);
    if (!loop->is_dispatching)
        destroy(loop);
}

int nnt_loop_fd(const nnt_loop *loop)
{
    return loop->epoll_fd;
}

size_t nnt_loop_pending(const nnt_loop *loop)
{
    return loop->n_calls;
}

int nnt_loop_dispatch(nnt_loop *loop, nnt_error *err)
{
    NNT_TRY(check_usable(loop, err));
    if (loop->is_dispatching)
        return nnt_fail(err, -EBUSY, "a callback cannot dispatch its own loop");
    struct epoll_event events[MAX_EVENTS];
    int count = epoll_wait(loop->epoll_fd, events, MAX_EVENTS, 0);
    if (count < 0 && errno != EINTR)
        return nnt_fail_errno(err, "cannot poll the loop's descriptor");
    for (int i = 0; i < count; i++) {
        pending_call *call = events[i].data.ptr;
        if (call)
            call->is_ready = true;
    }

    loop->is_dispatching = true;
    step_calls(loop);
    loop->is_dispatching = false;
    if (loop->is_ending)
        destroy(loop);
    else
        set_timer(loop);
    return 0;
}

int nnt_loop_submit(nnt_loop *loop, nnt_submission submission, nnt_region *region, uint64_t *id,
                    nnt_error *err)
{
    NNT_TRY(check_usable(loop, err));
    if (loop->n_calls >= MAX_CALLS)
        return nnt_fail(err, -EBUSY, "the loop already has %d calls outstanding", MAX_CALLS);
    pending_call *call = nnt_malloc(sizeof *call);
    if (!call)
        return nnt_fail_memory(err);
    *call = (pending_call){
        .loop = loop,
        .id = ++loop->last_id,
        .submission = submission,
        .region = *region,
        .submitted_seconds = nnt_clock_seconds(),
        .timeout_ms = loop->timeout_ms,
        .deadline_seconds = nnt_deadline_after(loop->timeout_ms),
        .awaited = {.fd = -1, .until_seconds = NNT_NEVER},
    };
    *region = (nnt_region){0};
    TAILQ_INSERT_TAIL(&loop->calls, call, sibling);
    loop->n_calls++;
    wake_now(loop);
    if (id)
        *id = call->id;
    return 0;
}

static int find_call(nnt_loop *loop, uint64_t id, pending_call **found, nnt_error *err)
{
    NNT_TRY(check_usable(loop, err));
    TAILQ_FOREACH (*found, &loop->calls, sibling) {
        if ((*found)->id == id)
            return 0;
    }
    return nnt_fail(err, -ENOENT, "call %" PRIu64 " is not outstanding", id);
}

int nnt_loop_cancel(nnt_loop *loop, uint64_t call, nnt_error *err)
{
    pending_call *found;
    NNT_TRY(find_call(loop, call, &found, err));
    cancel(found);
    wake_now(loop);
    return 0;
}

int nnt_loop_set_timeout(nnt_loop *loop, uint64_t call, uint64_t timeout_ms, nnt_error *err)
{
    pending_call *found;
    NNT_TRY(find_call(loop, call, &found, err));
    found->timeout_ms = timeout_ms;
    found->deadline_seconds = nnt_deadline_after(timeout_ms);
    wake_now(loop);
    return 0;
}
