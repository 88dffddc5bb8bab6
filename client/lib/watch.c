/* Waiting for a run, on a connection that is opened again whenever the daemon comes back. */
#include "client/lib/watch.h"

#include <inttypes.h>
#include <poll.h>

#include "base/clock.h"
#include "client/lib/fiber.h"
#include "client/lib/runs.h"
#include "client/lib/transport.h"

enum {
    TICK_MS = 200
};

typedef struct {
    uint64_t id;
    nnt_observer observer;
    nnt_run_info *run;
    uint64_t timeout_ms;
    double deadline_seconds;
    double last_heard_seconds;
} watch;

bool nnt_run_has_ended(const nnt_run_info *run)
{
    return run->state == NNT_RUN_DONE || run->state == NNT_RUN_FAILED ||
           run->state == NNT_RUN_CANCELLED;
}

bool nnt_is_daemon_away(int code)
{
    return code == -ECONNRESET || code == -ECONNREFUSED || code == -ESHUTDOWN;
}

static int show(const watch *self, nnt_error *err)
{
    bool is_known = self->run->model != NULL;
    if (!is_known || !self->observer.observe)
        return 0;
    return self->observer.observe(self->observer.context, self->run, err);
}

/* Returns 1 if `fd`, which may be -1, has become readable. */
static int await_news(const watch *self, int fd, bool for_one_tick, nnt_error *err)
{
    if (nnt_clock_seconds() >= self->deadline_seconds)
        return nnt_fail(err, -ETIMEDOUT, "run %" PRIu64 " did not end within %" PRIu64 " ms",
                        self->id, self->timeout_ms);
    double until = for_one_tick ? nnt_deadline_after(TICK_MS) : NNT_NEVER;
    until = until < self->deadline_seconds ? until : self->deadline_seconds;
    return nnt_wait((nnt_awaited){fd, POLLIN, until}, err);
}

/* Follows the run until it or the connection ends. */
static int follow(watch *self, nnt_link *link, nnt_error *err)
{
    NNT_TRY(nnt_link_send(link, NNT_REQUEST(RUN_WATCH, run_watch, NNT_BODY_ID(self->id)), err));
    for (bool more = true; more;) {
        int has_news = await_news(self, link->fd, self->observer.wants_ticks, err);
        NNT_TRY(has_news);
        if (has_news) {
            self->last_heard_seconds = nnt_clock_seconds();
            NNT_AUTO_MESSAGE Nnt__Pb__Reply *reply = NULL;
            NNT_TRY(nnt_link_receive(link, NNT_REPLY(RUN), &reply, err));
            more = reply->more;
            if (reply->body_case == NNT_REPLY(RUN))
                NNT_TRY(nnt_run_merge_reply(self->run, &reply, err));
        }
        NNT_TRY(show(self, err));
    }
    return nnt_run_has_ended(self->run) ? 0 : nnt_fail(err, -ESHUTDOWN, "the daemon is stopping");
}

int nnt_watch(nnt_client *client, uint64_t id, nnt_observer observer, nnt_run_info **run,
              nnt_error *err)
{
    NNT_AUTO_RESULT nnt_run_info *info = nnt_result_new(sizeof *info);
    if (!info)
        return nnt_fail_memory(err);
    watch self = {.id = id, .observer = observer, .run = info, .timeout_ms = client->timeout_ms};
    self.deadline_seconds = nnt_deadline_after(self.timeout_ms);
    self.last_heard_seconds = nnt_clock_seconds();

    NNT_AUTO_LINK(link);
    int rc = nnt_client_open_link(client, &link, err);
    for (;;) {
        if (rc == 0)
            rc = follow(&self, &link, err);
        if (!nnt_is_daemon_away(rc))
            break;
        if (nnt_clock_seconds() - self.last_heard_seconds >= (double)client->reconnect_seconds)
            return nnt_fail_within(err, rc, "run %" PRIu64 " waits for the daemon to start again",
                                   id);
        NNT_TRY(await_news(&self, -1, true, err));
        NNT_TRY(show(&self, err));
        /* Never starts a daemon: whoever stopped this one meant it. */
        rc = nnt_link_open(&link, client->socket_path, err);
    }
    if (rc == 0 && run)
        *run = NNT_MOVE(info);
    return rc;
}

typedef struct {
    nnt_run_callback callback;
    void *context;
} app_observer;

static int show_to_app(void *context, const nnt_run_info *run, nnt_error *err)
{
    const app_observer *app = context;
    if (app->callback(app->context, run))
        return nnt_fail(err, -ECANCELED, "stopped watching run %" PRIu64, run->id);
    return 0;
}

int nnt_run_watch(nnt_client *client, uint64_t id, nnt_run_callback callback, void *context,
                  nnt_run_info **run, nnt_error *err)
{
    if (!callback)
        return nnt_run_wait(client, id, run, err);
    app_observer app = {callback, context};
    return nnt_watch(client, id, (nnt_observer){show_to_app, &app, .wants_ticks = true}, run, err);
}

int nnt_run_wait(nnt_client *client, uint64_t id, nnt_run_info **run, nnt_error *err)
{
    return nnt_watch(client, id, (nnt_observer){0}, run, err);
}
