/* Fibers on ucontext, and the wait that suspends one or else blocks. */
#include "client/lib/fiber.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "base/alloc.h"
#include "base/clock.h"

/* Only the pages that are touched take memory. The guard is a whole number of pages everywhere. */
enum {
    STACK_BYTES = 512 << 10,
    GUARD_BYTES = 64 << 10,
};

struct nnt_fiber {
    ucontext_t inside;
    ucontext_t outside;
    char *mapping;
    nnt_fiber_fn *body;
    void *context;
    const nnt_error *interruption;

    /* Why it last gave way. With none of these, it has returned. */
    const nnt_awaited *awaited;
    nnt_fiber_fn *errand;
    void *errand_context;

    bool is_ready;
};

NNT_DEFINE_AUTO(nnt_fiber, nnt_fiber_free)

static _Thread_local nnt_fiber *running;

static void enter(void)
{
    running->body(running->context);
}

/* By itself, because the compiler takes getcontext() to return twice. */
static __attribute__((noinline)) void prepare_context(nnt_fiber *fiber)
{
    getcontext(&fiber->inside);
    fiber->inside.uc_stack.ss_sp = fiber->mapping + GUARD_BYTES;
    fiber->inside.uc_stack.ss_size = STACK_BYTES;
    fiber->inside.uc_link = &fiber->outside;
    makecontext(&fiber->inside, enter, 0);
}

int nnt_fiber_new(nnt_fiber_fn *body, void *context, const nnt_error *interruption,
                  nnt_fiber **fiber, nnt_error *err)
{
    NNT_AUTO(nnt_fiber) made = nnt_calloc(1, sizeof *made);
    if (!made)
        return nnt_fail_memory(err);
    void *mapping = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED)
        return nnt_fail_memory(err);
    made->mapping = mapping;
    if (mprotect(made->mapping + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE) < 0)
        return nnt_fail_memory(err);
    made->body = body;
    made->context = context;
    made->interruption = interruption;
    prepare_context(made);
    *fiber = NNT_MOVE(made);
    return 0;
}

void nnt_fiber_free(nnt_fiber *fiber)
{
    if (fiber && fiber->mapping)
        munmap(fiber->mapping, GUARD_BYTES + STACK_BYTES);
    free(fiber);
}

static void switch_to(nnt_fiber *fiber)
{
    nnt_fiber *previous = running;
    fiber->awaited = NULL;
    fiber->errand = NULL;
    /* A context has its own signal mask, which would undo what the app has blocked since. */
    pthread_sigmask(SIG_SETMASK, NULL, &fiber->inside.uc_sigmask);
    running = fiber;
    swapcontext(&fiber->outside, &fiber->inside);
    running = previous;
}

static void give_way(nnt_fiber *fiber)
{
    swapcontext(&fiber->inside, &fiber->outside);
}

const nnt_awaited *nnt_fiber_resume(nnt_fiber *fiber, bool is_ready)
{
    fiber->is_ready = is_ready;
    for (switch_to(fiber); fiber->errand; switch_to(fiber))
        fiber->errand(fiber->errand_context);
    return fiber->awaited;
}

void nnt_call_outside_fiber(nnt_fiber_fn *function, void *context)
{
    if (!running) {
        function(context);
        return;
    }
    running->errand = function;
    running->errand_context = context;
    give_way(running);
}

int nnt_check_interruption(nnt_error *err)
{
    if (!running || running->interruption->code == 0)
        return 0;
    if (err)
        *err = *running->interruption;
    return nnt_negative(running->interruption->code);
}

static int block(const nnt_awaited *awaited, nnt_error *err)
{
    int timeout_ms = -1;
    if (awaited->until_seconds != NNT_NEVER) {
        double left_ms = (awaited->until_seconds - nnt_clock_seconds()) * 1000;
        timeout_ms = left_ms <= 0 ? 0 : (int)(left_ms < INT_MAX - 1 ? left_ms + 1 : INT_MAX);
    }
    int count = poll(&(struct pollfd){.fd = awaited->fd, .events = awaited->events}, 1, timeout_ms);
    if (count < 0 && errno != EINTR)
        return nnt_fail_errno(err, "cannot wait for the daemon");
    return count > 0;
}

int nnt_wait(nnt_awaited awaited, nnt_error *err)
{
    nnt_fiber *fiber = running;
    if (!fiber)
        return block(&awaited, err);
    NNT_TRY(nnt_check_interruption(err));
    fiber->awaited = &awaited;
    give_way(fiber);
    fiber->awaited = NULL;
    NNT_TRY(nnt_check_interruption(err));
    return fiber->is_ready;
}

int nnt_sleep_ms(int duration_ms, nnt_error *err)
{
    double until_seconds = nnt_clock_seconds() + duration_ms / 1000.0;
    return nnt_wait((nnt_awaited){.fd = -1, .until_seconds = until_seconds}, err);
}
