/* Checks a Train message, and fixes all that it leaves open. */
#include "daemon/run_describe.h"

#include <math.h>

#include "daemon/convert.h"
#include "daemon/dataset_requests.h"
#include "daemon/requests.h"

static const double MOST_RANDOM_VALIDATION_SAMPLES = 1024;

static int check_split(const Nnt__Pb__Train *request, nnt_error *err)
{
    if (!request->has_valid_split)
        return 0;
    if (request->valid)
        return nnt_fail(err, -EINVAL, "give either validation data or a split, not both");
    if (request->has_holdout || request->data->held_out_share != 0)
        return nnt_fail(err, -EINVAL, "give either a holdout or a split, not both");
    if (!(request->valid_split > 0 && request->valid_split < 1))
        return nnt_fail(err, -EINVAL, "valid_split is %g, expected a share above 0 and below 1",
                        request->valid_split);
    return 0;
}

int nnt_run_check_request(const Nnt__Pb__Train *request, nnt_error *err)
{
    NNT_TRY(nnt_request_check_name("model", request->model, err));
    if (!request->data)
        return nnt_fail(err, -EINVAL, "the request names no data to train on");
    if (request->guard && !request->background)
        return nnt_fail(err, -EINVAL, "a guard set goes with a background run");
    if (request->has_holdout && request->valid)
        return nnt_fail(err, -EINVAL, "give either validation data or a holdout, not both");
    if (request->has_holdout && !(request->holdout > 0 && request->holdout < 1))
        return nnt_fail(err, -EINVAL, "holdout is %g, expected a share above 0 and below 1",
                        request->holdout);
    return check_split(request, err);
}

/* Generated samples need no splitting, since those for validation are a stream of their own. */
static void hold_out(double share, Nnt__Pb__DataSource *data, Nnt__Pb__DataSource *valid)
{
    *valid = *data;
    if (data->source_case == NNT__PB__DATA_SOURCE__SOURCE_RANDOM_SAMPLES) {
        double samples = ceil(share * (double)data->random_samples);
        valid->random_samples = (uint64_t)fmin(samples, MOST_RANDOM_VALIDATION_SAMPLES);
        return;
    }
    NNT_PB_SET(data, held_out_share, share);
    NNT_PB_SET(data, held_out, false);
    NNT_PB_SET(valid, held_out_share, share);
    NNT_PB_SET(valid, held_out, true);
}

static int resolve_sources(nnt_call *call, nnt_store *store, const Nnt__Pb__Train *request,
                           nnt_stored_run *out, nnt_error *err)
{
    Nnt__Pb__DataSource data = *request->data;
    Nnt__Pb__DataSource held_out;
    const Nnt__Pb__DataSource *valid = request->valid;
    if (!valid && !request->has_valid_split && (request->background || request->has_holdout)) {
        hold_out(request->has_holdout ? request->holdout : NNT_DEFAULT_HOLDOUT, &data, &held_out);
        valid = &held_out;
    }
    NNT_TRY(nnt_call_resolve_source(call, store, "data", &data, &out->data, err));
    NNT_TRY(nnt_call_resolve_source(call, store, "valid", valid, &out->valid, err));
    NNT_TRY(nnt_call_resolve_source(call, store, "test", request->test, &out->test, err));
    return nnt_call_resolve_source(call, store, "guard", request->guard, &out->guard, err);
}

int nnt_run_describe_for_call(nnt_call *call, nnt_store *store, const Nnt__Pb__Train *request,
                              nnt_stored_run *out, nnt_error *err)
{
    NNT_TRY(nnt_run_check_request(request, err));
    *out = (nnt_stored_run){
        .owner = call->user,
        .model = request->model,
        .budget_bytes = request->budget_bytes,
        .background = request->background,
    };
    NNT_TRY(nnt_request_choose_threads(call, request->has_threads, request->threads, &out->threads,
                                       err));
    NNT_TRY(nnt_request_choose_seed(request->has_seed, request->seed, &out->seed, err));
    NNT_TRY(resolve_sources(call, store, request, out, err));
    return nnt_pb_pack(&call->region, &request->base, &out->request, err);
}

int nnt_run_describe(const nnt_config *config, nnt_store *store, uid_t user,
                     const Nnt__Pb__Train *request, nnt_region *region, nnt_stored_run *out,
                     nnt_error *err)
{
    /* It is checked exactly as a call of that user would be, but one with no uploads. */
    nnt_service service = {.config = config};
    nnt_call call = {.service = &service, .user = user, .region = *region};
    int rc = nnt_run_describe_for_call(&call, store, request, out, err);
    *region = call.region;
    return rc;
}
