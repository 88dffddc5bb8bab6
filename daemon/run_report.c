/* Sends a run's state, a page of epochs at a time. A watcher holds no news of its own: woken, it
 * reads the state as it then is, so one that falls behind merely skips updates.
 *
 * Store tasks are reported in order. So when a page has been read, every epoch that it lacks is
 * still in the live run, and a run that is no longer live has its end in the record. */
#include "daemon/run_report.h"

#include <inttypes.h>
#include <math.h>

#include "daemon/bounds.h"
#include "daemon/requests.h"

typedef struct {
    nnt_call *call;
    uint64_t id;
    nnt_report_kind kind;
    uint64_t last_epoch; /* That the client has. */

    nnt_task task;
    nnt_region page; /* Holds the message, for one reply. */
    Nnt__Pb__Run *message;
} report;

static bool has_ended(const Nnt__Pb__Run *message)
{
    return message->state >= NNT__PB__RUN__STATE__DONE;
}

void nnt_run_overlay(const nnt_call *call, Nnt__Pb__Run *message, nnt_region *region)
{
    nnt_run *run = nnt_run_find(call->service, call->user, message->id);
    if (!run)
        return;
    if (run->unstored.code) {
        message->state = NNT__PB__RUN__STATE__PAUSED;
        message->reason = run->unstored.message;
    } else if (run->phase == NNT_RUN_PAUSED || nnt_run_is_queued(run)) {
        bool lacks_memory = run->background && run->phase == NNT_RUN_STARTING;
        bool is_paused = run->phase == NNT_RUN_PAUSED || lacks_memory;
        message->state = is_paused ? NNT__PB__RUN__STATE__PAUSED : NNT__PB__RUN__STATE__QUEUED;
        message->reason = run->reason.message;
    } else if (run->ticket.work.state != NNT_WORK_WAITING) {
        message->state = NNT__PB__RUN__STATE__RUNNING;
    }
    NNT_PB_SET(message, trained_seconds, run->usage.seconds);
    NNT_PB_SET(message, written_bytes, run->usage.written_bytes);
    Nnt__Pb__Progress *progress =
        run->has_progress ? nnt_pb_progress(region, &run->progress) : NULL;
    if (!progress)
        return;
    if (!isnan(run->seconds_left) && !has_ended(message))
        NNT_PB_SET(progress, seconds_left, run->seconds_left);
    message->progress = progress;
}

/* Adds those that the client lacks, while the page has room. */
static int add_epochs(report *self, const nnt_stored_epoch *epochs, size_t count, nnt_error *err)
{
    Nnt__Pb__Run *message = self->message;
    for (size_t i = 0; i < count && message->n_epochs < NNT_EPOCHS_PER_BATCH; i++) {
        if (epochs[i].epoch <= self->last_epoch)
            continue;
        Nnt__Pb__Epoch *epoch = nnt_pb_epoch(&self->page, &epochs[i]);
        if (!epoch)
            return nnt_fail_memory(err);
        message->epochs[message->n_epochs++] = epoch;
        self->last_epoch = epoch->epoch;
    }
    return 0;
}

static bool wants_epochs(const report *self)
{
    return self->kind == NNT_REPORT_EPOCHS || self->kind == NNT_REPORT_EACH_CHANGE;
}

/* A profile is large, so a watcher gets it only at the end. */
static bool wants_profile(const report *self)
{
    return self->kind == NNT_REPORT_EPOCHS ||
           (self->kind == NNT_REPORT_EACH_CHANGE && has_ended(self->message));
}

static int add_profile(report *self, nnt_store *store, uint64_t checkpoint, nnt_error *err)
{
    nnt_manifest manifest;
    NNT_TRY(nnt_store_checkpoint_manifest(store, self->call->user, checkpoint, &self->page,
                                          &manifest, err));
    Nnt__Pb__TrainingState *state;
    NNT_TRY(nnt_pb_unpack(&self->page, &nnt__pb__training_state__descriptor, manifest.state, &state,
                          err));
    if (state->profile && state->profile->steps > 0)
        self->message->profile = state->profile;
    return 0;
}

static int add_requested(report *self, nnt_store *store, const nnt_stored_run *record,
                         nnt_error *err)
{
    Nnt__Pb__Train *request;
    NNT_TRY(
        nnt_pb_unpack(&self->page, &nnt__pb__train__descriptor, record->request, &request, err));
    self->message->save_path = request->save_path;
    self->message->save_best_path = request->save_best_path;
    if (request->profile && record->checkpoint && wants_profile(self))
        return add_profile(self, store, record->checkpoint, err);
    return 0;
}

static int read_page(void *context, nnt_store *store, nnt_error *err)
{
    report *self = context;
    uid_t user = self->call->user;
    nnt_stored_run record;
    NNT_TRY(nnt_request_check_id("run", self->id, err));
    NNT_TRY(nnt_store_run_get(store, user, self->id, &self->page, &record, err));
    self->message = nnt_pb_run(&self->page, &record);
    if (!self->message)
        return nnt_fail_memory(err);
    NNT_TRY(add_requested(self, store, &record, err));
    if (!wants_epochs(self))
        return 0;

    NNT_AUTO_FREE nnt_stored_epoch *epochs = nnt_malloc(NNT_EPOCHS_PER_BATCH * sizeof *epochs);
    self->message->epochs = nnt_region_alloc(&self->page, NNT_EPOCHS_PER_BATCH, sizeof(void *));
    if (!epochs || !self->message->epochs)
        return nnt_fail_memory(err);
    size_t count;
    NNT_TRY(nnt_store_run_read_epochs(store, user, self->id, self->last_epoch, epochs,
                                      NNT_EPOCHS_PER_BATCH, &count, err));
    return add_epochs(self, epochs, count, err);
}

static void on_page_read(void *context, const nnt_error *failure);

static void next_page(nnt_call *call)
{
    report *self = call->context;
    if (nnt_call_client_is_behind(call))
        nnt_call_await_client(call, next_page);
    else
        nnt_store_thread_submit_for(call->service->store, call->user, &self->task, read_page,
                                    on_page_read, self);
}

/* On success, the call has gone on or ended. */
static int send_page(report *self, nnt_region *page, nnt_run *run, nnt_error *err)
{
    nnt_call *call = self->call;
    /* A full disk may get room, so a watcher waits for that, but damage does not go away. */
    bool gives_up = self->kind == NNT_REPORT_END ||
                    (self->kind == NNT_REPORT_EACH_CHANGE && run && run->unstored.code == -EBADMSG);
    if (gives_up && run && run->phase == NNT_RUN_UNRECORDED)
        return nnt_fail(err, run->unstored.code,
                        "run %" PRIu64 " has stopped, but a restart would resume it: it is %s",
                        run->id, run->unstored.message);
    nnt_run_overlay(call, self->message, page);
    call->reply.body_case = NNT__PB__REPLY__BODY_RUN;
    call->reply.run = self->message;

    bool page_is_full = self->message->n_epochs == NNT_EPOCHS_PER_BATCH;
    bool follows = self->kind == NNT_REPORT_END || self->kind == NNT_REPORT_EACH_CHANGE;
    if (!page_is_full && (!follows || !run || has_ended(self->message))) {
        nnt_call_finish(call);
        return 0;
    }
    if (wants_epochs(self))
        NNT_TRY(nnt_call_send(call, &call->reply, err));
    if (page_is_full)
        next_page(call);
    else
        nnt_call_park(call, &run->watchers, next_page);
    return 0;
}

static void on_page_read(void *context, const nnt_error *failure)
{
    report *self = context;
    nnt_call *call = self->call;
    nnt_run *run = nnt_run_find(call->service, call->user, self->id);
    nnt_error err;
    if (!failure && run && wants_epochs(self) &&
        add_epochs(self, run->epochs, run->n_epochs, &err) < 0)
        failure = &err;

    /* The page moves here, since `self` may end with the call. */
    NNT_AUTO_REGION page = self->page;
    self->page = (nnt_region){0};
    if (failure)
        nnt_call_fail(call, failure);
    else if (send_page(self, &page, run, &err) < 0)
        nnt_call_fail(call, &err);
}

void nnt_run_report(nnt_call *call, uint64_t id, nnt_report_kind kind)
{
    report *self = nnt_region_alloc(&call->region, 1, sizeof *self);
    if (!self) {
        nnt_call_refuse(call, -ENOMEM, "out of memory");
        return;
    }
    self->call = call;
    self->id = id;
    self->kind = kind;
    call->context = self;
    next_page(call);
}

int nnt_run_fail_absent(nnt_call *call, nnt_store *store, uint64_t id, nnt_error *err)
{
    nnt_stored_run record;
    NNT_TRY(nnt_request_check_id("run", id, err));
    NNT_TRY(nnt_store_run_get(store, call->user, id, &call->region, &record, err));
    return nnt_fail(err, -EALREADY, "run %" PRIu64 " has ended", id);
}
