/* Adds a standing order, after a runner has rehearsed it: its run may be days away, with nobody
 * there to be told of a mistake. */
#include <string.h>

#include "daemon/dataset_requests.h"
#include "daemon/requests.h"
#include "daemon/run_describe.h"
#include "daemon/short_job.h"
#include "daemon/tune_order.h"

static const uint64_t DEFAULT_MIN_SAMPLES = 32;

/* A temporary dataset would be gone before the first run, and generated samples never grow. */
static int check_stored(nnt_call *call, nnt_store *store, const char *role,
                        const Nnt__Pb__DataSource *source, nnt_error *err)
{
    nnt_stored_dataset dataset;
    int rc = -ENOENT;
    if (source->source_case == NNT__PB__DATA_SOURCE__SOURCE_DATASET && !source->has_held_out_share)
        rc =
            nnt_store_dataset_get(store, call->user, source->dataset, &call->region, &dataset, err);
    if (rc == -ENOENT)
        return nnt_fail(err, rc, "an order's %s must be a stored dataset; add it as one first",
                        role);
    return rc;
}

static int check_yardstick(nnt_call *call, nnt_store *store, const char *role,
                           const Nnt__Pb__DataSource *source, nnt_error *err)
{
    if (!source)
        return 0;
    NNT_TRY(check_stored(call, store, role, source, err));
    if (strcmp(source->dataset, call->request->tune_add->train->data->dataset) == 0)
        return nnt_fail(err, -EINVAL, "an order's %s cannot be \"%s\", which it trains on", role,
                        source->dataset);
    return 0;
}

static int check_terms(const Nnt__Pb__TuneAdd *request, nnt_error *err)
{
    const Nnt__Pb__Train *train = request->train;
    if (train->has_background && !train->background)
        return nnt_fail(err, -EINVAL, "an order always runs in the background");
    if (train->test || train->save_path || train->save_best_path)
        return nnt_fail(err, -EINVAL, "an order takes no test set, and saves no file");
    /* Each run would split anew, and judge the current weights on samples that they trained on. */
    if (train->has_valid_split)
        return nnt_fail(err, -EINVAL, "an order takes a holdout, and no valid_split");
    if (request->has_min_samples && !request->min_samples)
        return nnt_fail(err, -EINVAL, "min_samples is 0, expected 1 or more");
    Nnt__Pb__Train as_run = *train;
    as_run.background = true;
    return nnt_run_check_request(&as_run, err);
}

static int add_source(nnt_call *call, nnt_store *store, nnt_job_spec *spec,
                      const Nnt__Pb__DataSource *named, Nnt__Pb__JobData **out, nnt_error *err)
{
    nnt_stored_source source;
    NNT_TRY(nnt_call_resolve_source(call, store, "data", named, &source, err));
    return nnt_job_spec_add_source(spec, store, &source, out, err);
}

static int prepare_rehearsal(nnt_call *call, nnt_store *store, nnt_job_spec *spec, nnt_error *err)
{
    const Nnt__Pb__TuneAdd *request = call->request->tune_add;
    const Nnt__Pb__Train *train = request->train;
    NNT_TRY(nnt_store_order_check_new(store, call->user, request->name, err));
    NNT_TRY(check_terms(request, err));
    NNT_TRY(nnt_job_spec_set_model(spec, store, train->model, 0, err));
    NNT_TRY(check_stored(call, store, "data", train->data, err));
    NNT_TRY(check_yardstick(call, store, "validation set", train->valid, err));
    NNT_TRY(check_yardstick(call, store, "guard set", train->guard, err));

    Nnt__Pb__Job *job = &spec->message;
    NNT_PB_SET(job, rehearsal, true);
    job->n_settings = train->n_settings;
    job->settings = train->settings;
    job->has_steps = train->has_steps;
    job->steps = train->steps;
    NNT_TRY(
        nnt_request_choose_threads(call, train->has_threads, train->threads, &job->threads, err));
    /* All of the data stands in for a held-out share, which may still be empty. */
    const Nnt__Pb__DataSource *valid = train->valid ? train->valid : train->data;
    NNT_TRY(add_source(call, store, spec, train->data, &job->data, err));
    NNT_TRY(add_source(call, store, spec, valid, &job->valid, err));
    return add_source(call, store, spec, train->guard, &job->test, err);
}

/* They are stored, so that a later version's defaults do not change an order. */
static void fill_in_defaults(Nnt__Pb__TuneAdd *request)
{
    Nnt__Pb__Train *train = request->train;
    NNT_PB_SET(train, background, true);
    if (!train->valid && !train->has_holdout)
        NNT_PB_SET(train, holdout, NNT_DEFAULT_HOLDOUT);
    if (!request->has_min_samples)
        NNT_PB_SET(request, min_samples, DEFAULT_MIN_SAMPLES);
}

static int store_order(nnt_call *call, nnt_store *store, const Nnt__Pb__Done *done,
                       const nnt_job_checkpoint *held, nnt_error *err)
{
    (void)done;
    (void)held;
    Nnt__Pb__TuneAdd *request = call->request->tune_add;
    fill_in_defaults(request);
    nnt_stored_order order = {.owner = call->user, .name = request->name};
    NNT_TRY(nnt_pb_pack(&call->region, &request->base, &order.request, err));
    NNT_TRY(nnt_store_order_add(store, &order, err));

    const nnt_order_context with = {call->service->config, store, &call->region};
    nnt_orders added;
    NNT_TRY(nnt_orders_load(&with, &call->user, request->name, &added, err));
    call->reply.body_case = NNT__PB__REPLY__BODY_ORDER;
    return nnt_order_describe(&with, &added.items[0], 0, &call->reply.order, err);
}

void nnt_start_tune_add(nnt_call *call)
{
    static const nnt_short_job_def def = {NNT__PB__JOB__KIND__TRAIN, "checking an order for",
                                          prepare_rehearsal, store_order};
    const Nnt__Pb__Train *train = call->request->tune_add->train;
    if (train)
        nnt_short_job_start(call, &def, train->model, train->budget_bytes);
    else
        nnt_call_refuse(call, -EINVAL, "the request names no model and no data to train on");
}
