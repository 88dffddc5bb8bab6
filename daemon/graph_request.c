/* The request for a model's graph, which a runner works out afresh from the description. */
#include "daemon/requests.h"
#include "daemon/short_job.h"

static int prepare(nnt_call *call, nnt_store *store, nnt_job_spec *spec, nnt_error *err)
{
    NNT_PB_SET(&spec->message, graph, true);
    return nnt_job_spec_set_model(spec, store, call->request->model_graph->name, 0, err);
}

static int conclude(nnt_call *call, nnt_store *store, const Nnt__Pb__Done *done,
                    const nnt_job_checkpoint *held, nnt_error *err)
{
    (void)store;
    (void)held;
    if (!done->graph)
        return nnt_fail(err, -EPROTO, "the runner gave no graph");
    call->reply.body_case = NNT__PB__REPLY__BODY_GRAPH;
    call->reply.graph = done->graph; /* The job outlives the reply. */
    return 0;
}

void nnt_start_model_graph(nnt_call *call)
{
    static const nnt_short_job_def def = {NNT__PB__JOB__KIND__PLAN, "describing", prepare,
                                          conclude};
    nnt_short_job_start(call, &def, call->request->model_graph->name, 0);
}
