/*
 * The beat comes from the loop, so a stuck loop misses it. The store thread is probed too, but
 * with far more patience, since one fsync on worn flash can take minutes.
 */
#include "daemon/watchdog.h"

#include "base/log.h"
#include "daemon/manager.h"
#include "daemon/service.h"

enum {
    BEATS_PER_PERIOD = 3,
    STORE_PATIENCE_BEATS = 20 * BEATS_PER_PERIOD,
};

static int answer_probe(void *context, nnt_store *store, nnt_error *err)
{
    (void)context;
    (void)store;
    (void)err;
    return 0;
}

static void on_answered(void *context, const nnt_error *failure)
{
    (void)failure;
    nnt_watchdog *watchdog = context;
    watchdog->probing = false;
    watchdog->unanswered_beats = 0;
}

static void probe_store(nnt_service *service)
{
    nnt_watchdog *watchdog = &service->watchdog;
    if (watchdog->probing) {
        watchdog->unanswered_beats++;
        return;
    }
    watchdog->probing = true;
    nnt_store_thread_submit(service->store, &watchdog->probe, answer_probe, on_answered, watchdog);
}

static void on_beat(uv_timer_t *timer)
{
    nnt_service *service = timer->data;
    /* Stopping has a time limit of its own, and a probe would prolong it. */
    if (service->stopping) {
        nnt_manager_notify("WATCHDOG=1");
        return;
    }
    probe_store(service);
    unsigned unanswered = service->watchdog.unanswered_beats;
    if (unanswered < STORE_PATIENCE_BEATS) {
        nnt_manager_notify("WATCHDOG=1\nSTATUS=Connections: %zu, runners: %zu",
                           service->n_connections, service->n_runners);
    } else if (unanswered == STORE_PATIENCE_BEATS) {
        nnt_log(NNT_LOG_ERROR, "storage does not answer; leaving it to the watchdog");
        nnt_manager_notify("STATUS=Storage does not answer");
    }
}

void nnt_watchdog_start(nnt_service *service)
{
    uint64_t period_ms = nnt_manager_watchdog_ms();
    if (!period_ms)
        return;
    uint64_t beat_ms = (period_ms + BEATS_PER_PERIOD - 1) / BEATS_PER_PERIOD;
    uv_timer_t *timer = &service->watchdog.timer;
    uv_timer_init(&service->loop, timer);
    timer->data = service;
    uv_timer_start(timer, on_beat, beat_ms, beat_ms);
    uv_unref((uv_handle_t *)timer);
}
