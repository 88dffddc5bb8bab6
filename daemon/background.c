/* Holds background runs back. While there are any, it looks at the daemon each time before the loop
 * sleeps, so no other part has to tell it of a change. */
#include "daemon/background.h"

#include "base/clock.h"
#include "daemon/conditions.h"
#include "daemon/run.h"

enum {
    DAY_MS = 24 * 60 * 60 * 1000,
    /* Timers stand still while the device sleeps, so the date is read again this often. */
    DATE_POLL_MS = 60 * 1000,
    /* A shorter job is over before a checkpoint could be made, and not worth its wear. */
    SHORT_JOB_PATIENCE_MS = 500,
    /* Each pause writes a checkpoint. So the wait after one doubles for as long as they follow each
     * other within the longest wait. */
    LEAST_QUIET_MS = 100,
    MOST_QUIET_MS = 60 * 1000,
};

static const char UNREAD[] = "looking at the device";
static const char FOREGROUND[] = "foreground work is under way";
static const char MEMORY[] = "other work needs its memory";
static const char SETTLING[] = "waiting for the device to stay quiet";
static const char DAILY_CAP[] = "the daily cap on flash writes leaves it too little";

struct nnt_background {
    nnt_service *service;
    uv_prepare_t before_sleep;
    uv_timer_t alarm;
    bool has_reading; /* Of the conditions. */
    nnt_daily_writes writes;

    bool was_disturbed; /* A runner had to stop for the obstacle, which has yet to clear. */
    uint64_t quiet_ms;
    uint64_t go_on_ms; /* By the loop's clock. */
};

/* The daily cap. */

nnt_daily_writes nnt_background_charge(nnt_background *background, uint64_t size_bytes)
{
    uint64_t today = (uint64_t)nnt_clock_unix_ms() / DAY_MS;
    if (background->writes.day != today)
        background->writes = (nnt_daily_writes){.day = today};
    background->writes.size_bytes += size_bytes;
    return background->writes;
}

uint64_t nnt_background_bytes_left(nnt_background *background)
{
    uint64_t cap_bytes = background->service->config->daily_write_bytes;
    if (!cap_bytes)
        return UINT64_MAX;
    uint64_t written_bytes = nnt_background_charge(background, 0).size_bytes;
    return written_bytes < cap_bytes ? cap_bytes - written_bytes : 0;
}

/* Obstacles. */

static void on_alarm(uv_timer_t *timer)
{
    (void)timer; /* Waking the loop is enough. */
}

static void look_again_in(nnt_background *self, uint64_t delay_ms)
{
    bool is_set = uv_is_active((uv_handle_t *)&self->alarm);
    if (!is_set || delay_ms < uv_timer_get_due_in(&self->alarm))
        uv_timer_start(&self->alarm, on_alarm, delay_ms, 0);
}

static bool has_foreground_work(nnt_background *self, uint64_t now_ms)
{
    for (const nnt_work *work = self->service->queue; work; work = work->next) {
        if (work->kind == NNT_WORK_RUN)
            return true;
        if (work->kind != NNT_WORK_SHORT || work->state != NNT_WORK_ACTIVE)
            continue;
        uint64_t due_ms = work->started_ms + SHORT_JOB_PATIENCE_MS;
        if (now_ms >= due_ms)
            return true;
        look_again_in(self, due_ms - now_ms);
    }
    return false;
}

typedef struct {
    size_t count;
    bool is_under_way;
    bool is_evicted;
} census;

static census count_runs(const nnt_service *service)
{
    census found = {0};
    const nnt_run *run;
    LIST_FOREACH (run, &service->runs, link) {
        if (!run->background)
            continue;
        found.count++;
        found.is_under_way |= nnt_run_is_under_way(run);
        found.is_evicted |= run->evicted;
    }
    return found;
}

static const char *find_disturbance(nnt_background *self, census runs, uint64_t now_ms)
{
    const char *condition = nnt_conditions_obstacle(self->service->conditions);
    if (condition)
        return condition;
    if (has_foreground_work(self, now_ms))
        return FOREGROUND;
    return runs.is_evicted ? MEMORY : NULL;
}

static void lengthen_quiet(nnt_background *self, uint64_t now_ms)
{
    bool is_soon = self->quiet_ms && now_ms < self->go_on_ms + MOST_QUIET_MS;
    self->quiet_ms = is_soon ? 2 * self->quiet_ms : LEAST_QUIET_MS;
    if (self->quiet_ms > MOST_QUIET_MS)
        self->quiet_ms = MOST_QUIET_MS;
}

/* The one that all background runs share. */
static const char *find_obstacle(nnt_background *self, census runs)
{
    uint64_t now_ms = uv_now(&self->service->loop);
    const char *disturbance = find_disturbance(self, runs, now_ms);
    if (disturbance && runs.is_under_way && !self->was_disturbed) {
        self->was_disturbed = true;
        lengthen_quiet(self, now_ms);
    }
    if (disturbance)
        return disturbance;
    if (self->was_disturbed)
        self->go_on_ms = now_ms + self->quiet_ms;
    self->was_disturbed = false;
    if (now_ms >= self->go_on_ms)
        return NULL;
    look_again_in(self, self->go_on_ms - now_ms);
    return SETTLING;
}

/* Returns whether anything changed. */
static bool hold_back(nnt_background *self, nnt_run *run, const char *obstacle)
{
    if (!obstacle && run->wanted_bytes && run->wanted_bytes > nnt_background_bytes_left(self)) {
        obstacle = DAILY_CAP;
        look_again_in(self, DATE_POLL_MS);
    }
    if (run->obstacle == obstacle)
        return false;
    nnt_run_set_obstacle(run, obstacle);
    return true;
}

static void review(uv_prepare_t *handle)
{
    nnt_background *self = handle->data;
    nnt_service *service = self->service;
    if (service->stopping)
        return;
    census runs = count_runs(service);
    if (!runs.count) {
        uv_prepare_stop(&self->before_sleep);
        nnt_conditions_unwatch(service->conditions);
        self->has_reading = false;
    }
    if (!self->has_reading)
        return;

    const char *obstacle = find_obstacle(self, runs);
    bool changed = false;
    nnt_run *run;
    LIST_FOREACH (run, &service->runs, link)
        changed |= run->background && hold_back(self, run, obstacle);
    if (changed)
        nnt_queue_advance(service);
}

static void on_conditions_read(void *context)
{
    nnt_background *self = context;
    self->has_reading = true;
}

const char *nnt_background_admit(nnt_background *background)
{
    uv_prepare_start(&background->before_sleep, review);
    nnt_conditions_watch(background->service->conditions, on_conditions_read, background);
    return UNREAD;
}

bool nnt_background_is_waiting(const nnt_service *service)
{
    const nnt_run *run;
    LIST_FOREACH (run, &service->runs, link) {
        if (run->obstacle && !run->paused)
            return true;
    }
    return false;
}

int nnt_background_start(nnt_service *service, nnt_store *store, nnt_error *err)
{
    nnt_background *self = nnt_calloc(1, sizeof *self);
    if (!self)
        return nnt_fail_memory(err);
    self->service = service;
    service->background = self;
    uv_prepare_init(&service->loop, &self->before_sleep);
    self->before_sleep.data = self;
    uv_unref((uv_handle_t *)&self->before_sleep);
    uv_timer_init(&service->loop, &self->alarm);
    uv_unref((uv_handle_t *)&self->alarm);
    return nnt_store_read_daily_writes(store, &self->writes, err);
}

void nnt_background_free(nnt_background *background)
{
    free(background);
}
