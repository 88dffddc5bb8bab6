/* Injects shortages point by point, and judges what comes of each. */
#include "tests/exhaustion/sweep.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    MAX_DESCRIPTORS = 64, /* No operation needs this many at once. */
    STRIDE = 8,           /* See sweep.h. */
    LONG_CHANCES = 1000,
    MAX_COMPLAINTS = 8, /* For each operation. */
};

typedef struct {
    long blocks, descriptors;
} holdings;

typedef struct {
    const shortage *lack;
    const subject *target;
    const operation *op;
    uint64_t result, state_before, state_after; /* Of an undisturbed run. */
    holdings held;                              /* Likewise. */
    bool is_long, counts_leaks;
    unsigned long chances, injected, complaints;
    nnt_error last_complaint;
} trial;

static uint64_t digest;

void note(const void *data, size_t size_bytes)
{
    for (size_t i = 0; i < size_bytes; i++)
        digest = (digest ^ ((const unsigned char *)data)[i]) * 0x100000001b3u + 1;
}

void note_text(const char *text)
{
    note(text, strlen(text) + 1);
}

void note_number(double number)
{
    note(&number, sizeof number);
}

shortage memory_shortage(const char *name, fault_plan *plan)
{
    if (plan == fault_own_plan)
        return (shortage){name, "*@(out of memory|allocate memory)*", -ENOMEM, FAULT_MEMORY,
                          .plan = plan};
    /* A daemon or a runner without the memory for a reply can only hang up, and log why. */
    return (shortage){
        name,
        "*@(out of memory|allocate memory|closed the connection|runner exited with status 1)*", 0,
        FAULT_MEMORY, .plan = plan};
}

shortage disk_shortage(const char *name, fault_plan *plan)
{
    return (shortage){name, "*@(No space left|no space left|disk is full)*", 0, FAULT_DISK,
                      .plan = plan};
}

shortage descriptor_shortage(const char *name, int process)
{
    return (shortage){name, "*[Tt]oo many open files*", 0, FAULT_NONE, .process = process};
}

static bool is_open(int process, rlim_t fd)
{
    char path[64];
    struct stat about;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", process ? process : getpid(), (int)fd);
    return lstat(path, &about) == 0;
}

/* The limit that leaves a process so many descriptors to open. */
static rlim_t limit_leaving(int process, unsigned long spare)
{
    for (rlim_t fd = 0;; fd++) {
        if (!is_open(process, fd) && spare-- == 0)
            return fd;
    }
}

static rlim_t swap_descriptor_limit(int process, rlim_t wanted)
{
    struct rlimit limit;
    assert_int_equal(prlimit(process, RLIMIT_NOFILE, NULL, &limit), 0);
    rlim_t old = limit.rlim_cur;
    limit.rlim_cur = wanted;
    assert_int_equal(prlimit(process, RLIMIT_NOFILE, &limit, NULL), 0);
    return old;
}

static int run(const trial *t, nnt_error *err)
{
    digest = 0;
    *err = (nnt_error){0};
    return t->op->run(t->op->argument, err);
}

static int run_short(const trial *t, unsigned long nth, bool lasting, unsigned long *chances,
                     nnt_error *err)
{
    const shortage *lack = t->lack;
    if (lack->plan) {
        fault_arm(lack->plan, lack->kind, nth, lasting);
        int rc = run(t, err);
        *chances = fault_disarm(lack->plan);
        return rc;
    }
    rlim_t old = swap_descriptor_limit(
        lack->process, limit_leaving(lack->process, lack->spare_descriptors + nth - 1));
    int rc = run(t, err);
    swap_descriptor_limit(lack->process, old);
    *chances = rc < 0 ? nth : 0;
    return rc;
}

static void reset(const trial *t)
{
    if (t->target->reset)
        t->target->reset(t->op->argument);
}

static uint64_t state_of(const trial *t)
{
    digest = 0;
    if (t->target->note_state)
        t->target->note_state();
    return digest;
}

static const char *judge_success(const trial *t)
{
    if (digest != t->result)
        return "a wrong result";
    return state_of(t) == t->state_after ? NULL : "a success with the wrong effect";
}

static const char *judge_failure(const trial *t, int rc, bool retries, nnt_error *err)
{
    if (fnmatch(t->lack->symptom, err->message, FNM_EXTMATCH) != 0)
        return "a misleading message";
    if (t->lack->code && (rc != t->lack->code || err->code != rc))
        return "the wrong code";
    uint64_t state = state_of(t);
    if (state != t->state_before)
        return state == t->state_after ? NULL : "a change in part";
    if (!retries)
        return NULL;
    if (run(t, err) < 0)
        return "no recovery";
    return judge_success(t) ? "a wrong recovery" : NULL;
}

/* Gives false if the operation ended before the shortage began. */
static bool try_point(trial *t, unsigned long nth, bool lasting)
{
    reset(t);
    unsigned long chances;
    nnt_error err;
    int rc = run_short(t, nth, lasting, &chances, &err);
    bool retries = !t->is_long || nth % STRIDE == 1;
    const char *fault = rc < 0 ? judge_failure(t, rc, retries, &err) : judge_success(t);
    t->injected += chances >= nth;
    bool is_new = fault && (!t->complaints || strcmp(err.message, t->last_complaint.message) != 0);
    if (is_new && t->complaints++ < MAX_COMPLAINTS) {
        print_error("%s, %.60s, %s %lu: %s: %d \"%s\"\n", t->lack->name, t->op->name,
                    lasting ? "from" : "at", nth, fault, rc, err.message);
        t->last_complaint = err;
    }
    return chances >= nth;
}

/* What this process holds between operations. */
static holdings holdings_at_rest(const trial *t)
{
    reset(t);
    holdings held = {.blocks = fault_live_blocks()};
    for (int fd = 0; fd < MAX_DESCRIPTORS; fd++)
        held.descriptors += fcntl(fd, F_GETFD) >= 0;
    return held;
}

/* An undisturbed run comes first, so that caches and connections are as after the rehearsal. */
static void judge_holdings(trial *t)
{
    nnt_error err;
    reset(t);
    assert_ok(run(t, &err), err);
    state_of(t);
    holdings held = holdings_at_rest(t);
    long blocks = held.blocks - t->held.blocks;
    long descriptors = held.descriptors - t->held.descriptors;
    bool is_excused = t->lack->leaking && fnmatch(t->lack->leaking, t->op->name, FNM_EXTMATCH) == 0;
    if ((blocks > 0 && !is_excused) || descriptors > 0) {
        print_error("%s, %.60s: leaks %ld blocks and %ld descriptors\n", t->lack->name, t->op->name,
                    blocks, descriptors);
        t->complaints++;
    }
}

/* Returns how many chances there are to fail. */
static unsigned long rehearse(trial *t)
{
    unsigned long chances = 0;
    nnt_error err;
    reset(t);
    t->state_before = state_of(t);
    reset(t); /* Looking fills caches, and filling them is among the chances. */
    if ((t->lack->plan ? run_short(t, ULONG_MAX, false, &chances, &err) : run(t, &err)) < 0)
        fail_msg("%s: %s", t->op->name, err.message);
    t->result = digest;
    t->state_after = state_of(t);
    if (t->counts_leaks)
        t->held = holdings_at_rest(t);
    return chances;
}

static unsigned long setting(const char *variable, unsigned long otherwise)
{
    const char *text = getenv(variable);
    if (!text)
        return otherwise;
    return strcmp(text, "all") == 0 ? ULONG_MAX : strtoul(text, NULL, 10);
}

static void sweep_faults(trial *t, unsigned long points)
{
    unsigned long chances = rehearse(t);
    t->chances = chances;
    if (chances <= points) {
        t->is_long = chances > LONG_CHANCES;
        for (unsigned long nth = 1; try_point(t, nth, false); nth++) {
            if (t->lack->kind != FAULT_MEMORY || nth % STRIDE == 1)
                try_point(t, nth, true);
        }
        return;
    }
    unsigned short seed[3] = {1, (unsigned short)setting("NNT_SWEEP_SEED", 1), 2};
    for (unsigned long i = 0; i < points; i++) {
        double place = ((double)i + erand48(seed)) / (double)points;
        try_point(t, 1 + (unsigned long)(place * (double)chances), i % 2);
    }
}

static void sweep_descriptors(trial *t, unsigned long points)
{
    rehearse(t);
    for (unsigned long nth = 1; nth <= points && try_point(t, nth, true); nth++)
        assert_true(nth < MAX_DESCRIPTORS);
}

static bool is_wanted(const shortage *lack, const operation *op)
{
    const char *area = getenv("NNT_SWEEP_AREA");
    const char *only = getenv("NNT_SWEEP_ONLY");
    return (!area || strstr(lack->name, area)) &&
           (!only || fnmatch(only, op->name, FNM_EXTMATCH) == 0);
}

void sweep(shortage *lack, const subject *target, const operation *operations, size_t count,
           unsigned long share)
{
    unsigned long points = setting("NNT_SWEEP_POINTS", share / count);
    if (lack->most_points && points > lack->most_points)
        points = lack->most_points;
    size_t stride = points ? 1 : (count + share - 1) / share;
    for (size_t i = setting("NNT_SWEEP_SEED", 1) % stride; i < count; i += stride) {
        if (!is_wanted(lack, &operations[i]))
            continue;
        trial t = {.lack = lack, .target = target, .op = &operations[i]};
        t.counts_leaks = points > 1; /* For one point it would double the time. */
        double start_seconds = nnt_clock_seconds();
        (lack->plan ? sweep_faults : sweep_descriptors)(&t, points ? points : 1);
        if (t.counts_leaks)
            judge_holdings(&t);
        if (getenv("NNT_SWEEP_VERBOSE"))
            print_message("  %s, %.60s: %lu failures at %lu points in %.2f s\n", lack->name,
                          t.op->name, t.injected, t.chances, nnt_clock_seconds() - start_seconds);
        lack->injected += t.injected;
        lack->complaints += t.complaints;
    }
}

void sweep_conclude(const shortage *lack)
{
    if (lack->injected)
        print_message("%s: %lu failures injected\n", lack->name, lack->injected);
    fflush(stdout);
    assert_int_equal(lack->complaints, 0);
}
