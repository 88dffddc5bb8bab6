/* Follows a run until it ends. */
#include <inttypes.h>
#include <poll.h>

#include "base/clock.h"
#include "client/lib/client.h"
#include "client/lib/runs.h"

enum {
    TICK_MS = 200
};

static bool has_ended(const nnt_run_info *run)
{
    return run->state == NNT_RUN_DONE || run->state == NNT_RUN_FAILED ||
           run->state == NNT_RUN_CANCELLED;
}

typedef struct {
    uint64_t id;
    nnt_run_callback callback;
    void *context;
    nnt_run_info *run;
    double last_heard_seconds;
} watch;

static int show_to_callback(const watch *state, nnt_error *err)
{
    bool is_known = state->run->model != NULL;
    if (state->callback && is_known && state->callback(state->context, state->run))
        return nnt_fail(err, -ECANCELED, "stopped watching run %" PRIu64, state->id);
    return 0;
}

/* Follows the run until it or the connection ends. */
static int follow(watch *state, nnt_link *link, nnt_error *err)
{
    NNT_TRY(nnt_link_send(link, NNT_REQUEST(RUN_WATCH, run_watch, NNT_BODY_ID(state->id)), err));
    for (bool more = true; more;) {
        if (nnt_link_is_readable(link, state->callback ? TICK_MS : -1)) {
            state->last_heard_seconds = nnt_clock_seconds();
            NNT_AUTO_MESSAGE Nnt__Pb__Reply *reply = NULL;
            NNT_TRY(nnt_link_receive(link, NNT_REPLY(RUN), &reply, err));
            more = reply->more;
            if (reply->body_case == NNT_REPLY(RUN))
                NNT_TRY(nnt_run_merge_reply(state->run, &reply, err));
        }
        NNT_TRY(show_to_callback(state, err));
    }
    return has_ended(state->run) ? 0 : nnt_fail(err, -ESHUTDOWN, "the daemon is stopping");
}

static bool is_daemon_away(int code)
{
    return code == -ECONNRESET || code == -ECONNREFUSED || code == -ESHUTDOWN;
}

int nnt_run_watch(nnt_client *client, uint64_t id, nnt_run_callback callback, void *context,
                  nnt_run_info **run, nnt_error *err)
{
    NNT_AUTO_RESULT nnt_run_info *info = nnt_result_new(sizeof *info);
    if (!info)
        return nnt_fail_memory(err);
    watch state = {id, callback, context, info, nnt_clock_seconds()};

    NNT_AUTO_LINK(link);
    int rc = nnt_client_open_link(client, &link, err);
    for (;;) {
        if (rc == 0)
            rc = follow(&state, &link, err);
        if (!is_daemon_away(rc))
            break;
        if (nnt_clock_seconds() - state.last_heard_seconds >= (double)client->reconnect_seconds)
            return nnt_fail_within(err, rc, "run %" PRIu64 " waits for the daemon to start again",
                                   id);
        poll(NULL, 0, TICK_MS);
        NNT_TRY(show_to_callback(&state, err));
        /* Never starts a daemon: whoever stopped this one meant it. */
        rc = nnt_link_open(&link, client->socket_path, err);
    }
    if (rc == 0 && run)
        *run = NNT_MOVE(info);
    return rc;
}

int nnt_run_wait(nnt_client *client, uint64_t id, nnt_run_info **run, nnt_error *err)
{
    return nnt_run_watch(client, id, NULL, NULL, run, err);
}
