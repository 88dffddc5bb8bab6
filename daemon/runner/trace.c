/* Sends each tensor's account from within the step, so a slow reader simply holds the step up. */
#include "daemon/runner/trace.h"

#include "base/checked.h"
#include "base/dtype.h"
#include "daemon/runner/checkpoint.h"
#include "daemon/runner/describe.h"
#include "daemon/runner/evaluate.h"
#include "daemon/runner/prefix_cache.h"
#include "engine/runtime/contents.h"
#include "engine/runtime/trace.h"

enum {
    MOST_VALUES = 10000,
    PIECE_BYTES = 64 << 10,
};

typedef struct {
    nnt_task *task;
    const Nnt__Pb__TraceOptions *options;
    nnt_trace_entries entries;
    size_t next;
    double *values;
    uint8_t *piece;
} tracer;

nnt_mode nnt_trace_mode(const Nnt__Pb__Job *job, const nnt_model *model)
{
    if (job->trace->backward)
        return NNT_TRACES | NNT_TAKES_LABELS | NNT_LEARNS;
    return nnt_model_require_loss(model, NULL) == 0 ? NNT_TRACES | NNT_TAKES_LABELS : NNT_TRACES;
}

static int send_piece(const tracer *t, const Nnt__Pb__TracePiece *piece, nnt_error *err)
{
    NNT_AUTO_FREE uint8_t *packed = nnt_malloc(nnt__pb__trace_piece__get_packed_size(piece));
    if (!packed)
        return nnt_fail_memory(err);
    ProtobufCBinaryData bytes = {nnt__pb__trace_piece__pack(piece, packed), packed};
    return NNT_RUNNER_SEND(&t->task->link, OUTPUT, output, bytes, err);
}

static Nnt__Pb__TracedOp describe_entry(const nnt_trace_entry *entry, size_t index)
{
    Nnt__Pb__TracedOp op = NNT__PB__TRACED_OP__INIT;
    NNT_PB_SET(&op, index, index);
    NNT_PB_SET(&op, phase, entry->phase);
    NNT_PB_SET(&op, layer_output, entry->layer_output);
    op.name = (char *)entry->name;
    op.layer = (char *)entry->probe->layer;
    op.op = (char *)entry->op;
    op.inputs = (char **)entry->inputs.items;
    op.n_inputs = entry->inputs.count;
    op.gradient_of = (char **)entry->gradient_of.items;
    op.n_gradient_of = entry->gradient_of.count;
    return op;
}

static void describe_values(const tracer *t, const nnt_type *type, const void *memory,
                            Nnt__Pb__TracedOp *op)
{
    op->values = t->values;
    op->n_values = nnt_min(t->options->values, nnt_shape_count(&type->shape));
    for (size_t i = 0; i < op->n_values; i++)
        op->values[i] = nnt_contents_at(type, memory, i);
    nnt_statistics found = nnt_contents_measure(type, memory);
    NNT_PB_SET(op, min, found.min);
    NNT_PB_SET(op, max, found.max);
    NNT_PB_SET(op, mean, found.mean);
    NNT_PB_SET(op, rms, found.rms);
    NNT_PB_SET(op, deviation, found.deviation);
    NNT_PB_SET(op, nans, found.nans);
    NNT_PB_SET(op, infinities, found.infinities);
}

static int send_op(const tracer *t, size_t index, const nnt_type *type, const void *memory,
                   nnt_error *err)
{
    size_t strides[NNT_MAX_RANK];
    uint64_t wire_strides[NNT_MAX_RANK];
    uint64_t dims[NNT_MAX_RANK];
    nnt_type_strides(type, strides);
    for (size_t axis = 0; axis < type->shape.rank; axis++)
        wire_strides[axis] = strides[axis];

    Nnt__Pb__TracedOp op = describe_entry(&t->entries.items[index], index);
    NNT_PB_SET(&op, dtype, type->dtype);
    op.dims = dims;
    op.n_dims = nnt_shape_to_dims(&type->shape, dims);
    op.strides = wire_strides;
    op.n_strides = type->shape.rank;
    describe_values(t, type, memory, &op);

    Nnt__Pb__TracePiece piece = NNT__PB__TRACE_PIECE__INIT;
    piece.body_case = NNT__PB__TRACE_PIECE__BODY_OP;
    piece.op = &op;
    return send_piece(t, &piece, err);
}

static int send_contents(const tracer *t, const nnt_type *type, const void *memory, nnt_error *err)
{
    size_t element_bytes = nnt_dtype_bytes(type->dtype);
    size_t per_piece = PIECE_BYTES / element_bytes;
    size_t total = nnt_shape_count(&type->shape);
    for (size_t first = 0; first < total; first += per_piece) {
        size_t count = nnt_min(per_piece, total - first);
        nnt_contents_copy(type, memory, first, count, t->piece);
        Nnt__Pb__TracePiece piece = NNT__PB__TRACE_PIECE__INIT;
        piece.body_case = NNT__PB__TRACE_PIECE__BODY_CONTENTS;
        piece.contents = (ProtobufCBinaryData){count * element_bytes, t->piece};
        NNT_TRY(send_piece(t, &piece, err));
    }
    return 0;
}

static int show_probe(void *context, const nnt_graph *graph, size_t run, const nnt_call *call,
                      nnt_error *err)
{
    (void)graph;
    (void)run;
    tracer *t = context;
    if (t->next == t->entries.count || call->node != t->entries.items[t->next].probe)
        return 0;
    size_t index = t->next++;
    if (!t->entries.items[index].chosen)
        return 0;
    const nnt_type *type = &call->node->inputs[0]->type;
    NNT_TRY(send_op(t, index, type, call->in[0], err));
    return t->options->contents ? send_contents(t, type, call->in[0], err) : 0;
}

static int prepare(tracer *t, nnt_mode mode, size_t batch, nnt_region *region, nnt_error *err)
{
    if (t->options->values > MOST_VALUES)
        return nnt_fail(err, -EINVAL,
                        "a trace shows at most %d values of a tensor; dump it for all",
                        MOST_VALUES);
    t->values = nnt_region_alloc(region, t->options->values + 1, sizeof *t->values);
    t->piece = nnt_region_alloc(region, PIECE_BYTES, 1);
    if (!t->values || !t->piece)
        return nnt_fail_memory(err);
    nnt_program *program;
    NNT_TRY(nnt_session_program(t->task->session, mode, batch, &program, err));
    NNT_TRY(nnt_trace_list(nnt_program_graph(program), region, &t->entries, err));
    return t->options->filter ? nnt_trace_choose(t->entries, t->options->filter, err) : 0;
}

int nnt_task_trace(nnt_task *task, nnt_error *err)
{
    NNT_AUTO(nnt_data) data = NULL;
    NNT_TRY(nnt_data_new(task, task->job->data, NNT_STREAM_TRAIN, &data, err));
    nnt_mode mode = nnt_trace_mode(task->job, task->model);
    size_t batch = nnt_task_batch_at(task, data, 0);
    NNT_AUTO_REGION region = {0};
    tracer t = {.task = task, .options = task->job->trace};
    NNT_TRY(prepare(&t, mode, batch, &region, err));
    NNT_TRY(nnt_task_load(task, NNT_WEIGHTS_ONLY, NULL, err));

    nnt_watch *watch = nnt_session_watch(task->session);
    *watch = (nnt_watch){.observe = show_probe, .context = &t};
    nnt_step step = {.seed = task->job->seed, .loss_scale = 1};
    int rc = nnt_task_run_batch(task, mode, data, batch, &step, err);
    *watch = (nnt_watch){0};
    NNT_TRY(rc);

    Nnt__Pb__Done done = NNT__PB__DONE__INIT;
    return NNT_RUNNER_SEND(&task->link, DONE, done, &done, err);
}
