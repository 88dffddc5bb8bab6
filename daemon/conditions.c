/* Polls the sensors from libuv's pool, since a battery's or a thermal zone's driver may be slow. */
#include "daemon/conditions.h"

#include "daemon/sensors.h"

enum {
    /* Long enough to measure a load, and short enough not to hold a new run back. */
    SECOND_READING_MS = 250
};

struct nnt_conditions {
    nnt_service *service;
    uv_timer_t timer;
    void (*changed)(void *context); /* NULL while nobody watches. */
    void *context;
    const char *obstacle;
    bool is_new_watch; /* No reading has begun since the watch did. */
    bool has_reported;

    bool reading; /* While it is set, the rest is the pool's. */
    uv_work_t work;
    nnt_sensors sensors;
    const char *found;
};

static void on_timer(uv_timer_t *timer);

static void read_sensors(uv_work_t *work)
{
    nnt_conditions *self = work->data;
    self->found = nnt_sensors_read(&self->sensors, self->service->config);
}

static void on_read(uv_work_t *work, int status)
{
    (void)status;
    nnt_conditions *self = work->data;
    self->reading = false;
    if (!self->changed)
        return;
    if (self->is_new_watch) {
        uv_timer_start(&self->timer, on_timer, 0, 0);
        return;
    }
    uint64_t delay_ms = self->service->config->poll_ms;
    if (self->found == nnt_sensors_measuring && delay_ms > SECOND_READING_MS)
        delay_ms = SECOND_READING_MS;
    uv_timer_start(&self->timer, on_timer, delay_ms, 0);

    if (self->has_reported && self->found == self->obstacle)
        return;
    self->has_reported = true;
    self->obstacle = self->found;
    self->changed(self->context);
}

static void on_timer(uv_timer_t *timer)
{
    nnt_conditions *self = timer->data;
    if (self->is_new_watch)
        self->sensors = (nnt_sensors){0};
    self->is_new_watch = false;
    self->reading = true;
    uv_queue_work(&self->service->loop, &self->work, read_sensors, on_read);
}

int nnt_conditions_start(nnt_service *service, nnt_error *err)
{
    nnt_conditions *self = nnt_calloc(1, sizeof *self);
    if (!self)
        return nnt_fail_memory(err);
    self->service = service;
    self->obstacle = nnt_sensors_measuring;
    self->work.data = self;
    uv_timer_init(&service->loop, &self->timer);
    self->timer.data = self;
    uv_unref((uv_handle_t *)&self->timer);
    service->conditions = self;
    return 0;
}

void nnt_conditions_free(nnt_conditions *conditions)
{
    free(conditions);
}

void nnt_conditions_watch(nnt_conditions *conditions, void (*changed)(void *context), void *context)
{
    if (conditions->changed)
        return;
    conditions->changed = changed;
    conditions->context = context;
    conditions->is_new_watch = true;
    conditions->has_reported = false;
    if (!conditions->reading)
        uv_timer_start(&conditions->timer, on_timer, 0, 0);
}

void nnt_conditions_unwatch(nnt_conditions *conditions)
{
    conditions->changed = NULL;
    conditions->obstacle = nnt_sensors_measuring;
    uv_timer_stop(&conditions->timer);
}

const char *nnt_conditions_obstacle(const nnt_conditions *conditions)
{
    return conditions->obstacle;
}
