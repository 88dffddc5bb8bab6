/* The request for a trace, which is an evaluation of one batch with another kind of answer. */
#include "daemon/model_requests.h"
#include "daemon/requests.h"
#include "daemon/short_job.h"

static int prepare_trace(nnt_call *call, nnt_store *store, nnt_job_spec *spec, nnt_error *err)
{
    spec->message.trace = call->request->trace->options;
    return nnt_prepare_evaluation(call, store, call->request->trace->batch, spec, err);
}

void nnt_start_trace(nnt_call *call)
{
    static const nnt_short_job_def def = {NNT__PB__JOB__KIND__TRACE, "tracing", prepare_trace,
                                          NULL};
    const Nnt__Pb__Trace *request = call->request->trace;
    if (request->batch && request->options)
        nnt_short_job_start(call, &def, request->batch->model, request->batch->budget_bytes);
    else
        nnt_call_refuse(call, -EINVAL, "the request names no batch to trace, or no options");
}
