/* Receives a trace, and writes its dumps piece by piece. */
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/dtype.h"
#include "client/lib/data/formats.h"
#include "client/lib/output_file.h"
#include "client/lib/result.h"
#include "client/lib/tensor.h"
#include "client/lib/train.h"

#define SAFE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define MALFORMED "the daemon sent a malformed trace"

enum {
    DEFAULT_VALUES = 8,
    LONGEST_STEM = 120,
};

typedef struct {
    nnt_trace_callback callback;
    void *context;
    bool backward;
    const char *filter;
    uint64_t values;
    const char *folder;

    /* The op whose dump is under way. */
    Nnt__Pb__TracePiece *head;
    char *path;
    nnt_output_file *file;
    size_t missing_bytes;
} receiver;

static void forget_op(receiver *r)
{
    nnt_output_file_free(NNT_MOVE(r->file));
    free(NNT_MOVE(r->path));
    nnt_message_free(NNT_MOVE(r->head));
}

static nnt_trace_op op_from_wire(const Nnt__Pb__TracedOp *wire, const char *path)
{
    nnt_trace_op op = {
        .index = wire->index,
        .name = wire->name,
        .layer = wire->layer,
        .op = wire->op,
        .phase = (nnt_profile_phase)wire->phase,
        .layer_output = wire->layer_output,
        .inputs = (const char **)wire->inputs,
        .n_inputs = wire->n_inputs,
        .gradient_of = (const char **)wire->gradient_of,
        .n_gradient_of = wire->n_gradient_of,
        .dtype = (nnt_dtype)wire->dtype,
        .shape = nnt_shape_from_wire(wire->dims, wire->n_dims),
        .values = wire->values,
        .n_values = wire->n_values,
        .min = wire->min,
        .max = wire->max,
        .mean = wire->mean,
        .rms = wire->rms,
        .deviation = wire->deviation,
        .nans = wire->nans,
        .infinities = wire->infinities,
        .file = path ? path : "",
    };
    for (size_t axis = 0; axis < op.shape.rank && axis < wire->n_strides; axis++)
        op.strides[axis] = (size_t)wire->strides[axis];
    return op;
}

static int deliver(receiver *r, nnt_error *err)
{
    if (r->file)
        NNT_TRY(nnt_output_file_commit(r->file, err));
    nnt_trace_op op = op_from_wire(r->head->op, r->path);
    bool stops = r->callback && r->callback(r->context, &op) != 0;
    forget_op(r);
    return stops ? nnt_fail(err, -ECANCELED, "the trace was stopped") : 0;
}

/* A model's file chooses the names, so only their plain characters are kept. The index keeps them
 * apart, and in order. */
static char *dump_path(const char *folder, const nnt_trace_op *op)
{
    char stem[LONGEST_STEM + 1] = {0};
    for (size_t i = 0; i < LONGEST_STEM && op->name[i]; i++)
        stem[i] = (char)(strchr(SAFE_CHARACTERS, op->name[i]) ? op->name[i] : '_');
    return nnt_format("%s/%04" PRIu64 "-%s.npy", folder, op->index, stem);
}

static int start_dump(receiver *r, nnt_error *err)
{
    nnt_trace_op op = op_from_wire(r->head->op, NULL);
    if (!nnt_dtype_bytes(op.dtype) || !nnt_shape_bytes(&op.shape, op.dtype, &r->missing_bytes))
        return nnt_fail(err, -EPROTO, MALFORMED);
    if (mkdir(r->folder, 0777) < 0 && errno != EEXIST)
        return nnt_fail_errno(err, "cannot make the folder %s", r->folder);
    r->path = dump_path(r->folder, &op);
    if (!r->path)
        return nnt_fail_memory(err);
    NNT_TRY(nnt_output_file_new(r->path, &r->file, err));
    char header[NNT_NPY_HEADER_MAX_BYTES];
    nnt_tensor tensor = {.dtype = op.dtype, .shape = op.shape};
    return nnt_output_file_write(r->file, header, nnt_npy_format_header(&tensor, header), err);
}

static int take_op(receiver *r, Nnt__Pb__TracePiece **piece, nnt_error *err)
{
    const Nnt__Pb__TracedOp *op = (*piece)->op;
    if (r->head || !op->name || !op->layer || !op->op)
        return nnt_fail(err, -EPROTO, MALFORMED);
    r->head = NNT_MOVE(*piece);
    if (r->folder)
        NNT_TRY(start_dump(r, err));
    return r->missing_bytes ? 0 : deliver(r, err);
}

static int take_contents(receiver *r, ProtobufCBinaryData contents, nnt_error *err)
{
    if (!r->file || contents.len > r->missing_bytes)
        return nnt_fail(err, -EPROTO, MALFORMED);
    NNT_TRY(nnt_output_file_write(r->file, contents.data, contents.len, err));
    r->missing_bytes -= contents.len;
    return r->missing_bytes ? 0 : deliver(r, err);
}

static int take_piece(void *context, Nnt__Pb__Reply **reply, nnt_error *err)
{
    NNT_AUTO_MESSAGE Nnt__Pb__TracePiece *piece = NULL;
    NNT_TRY(nnt_message_unpack(&nnt__pb__trace_piece__descriptor, (*reply)->data.data,
                               (*reply)->data.len, &piece, err));
    if (piece->body_case == NNT__PB__TRACE_PIECE__BODY_OP)
        return take_op(context, &piece, err);
    if (piece->body_case == NNT__PB__TRACE_PIECE__BODY_CONTENTS)
        return take_contents(context, piece->contents, err);
    return 0;
}

static int request_trace(void *context, nnt_link *link, Nnt__Pb__Eval *batch, nnt_error *err)
{
    receiver *r = context;
    if (link->protocol < NNT_PROTOCOL_INSIGHT)
        return nnt_fail(err, -ENOTSUP, "this daemon is too old to trace a model; restart it");
    if (r->folder && !*r->folder)
        return nnt_fail(err, -EINVAL, "the dump option needs the name of a folder");
    Nnt__Pb__TraceOptions options = NNT__PB__TRACE_OPTIONS__INIT;
    NNT_PB_SET(&options, backward, r->backward);
    NNT_PB_SET(&options, values, r->values < UINT32_MAX ? (uint32_t)r->values : UINT32_MAX);
    NNT_PB_SET(&options, contents, r->folder != NULL);
    options.filter = (char *)r->filter;
    Nnt__Pb__Trace body = NNT__PB__TRACE__INIT;
    body.batch = batch;
    body.options = &options;
    NNT_TRY(nnt_link_stream(link, NNT_REQUEST(TRACE, trace, &body), NNT_REPLY(DATA), take_piece, r,
                            err));
    return r->head ? nnt_fail(err, -EPROTO, MALFORMED) : 0;
}

int nnt_trace(nnt_client *client, const char *model, nnt_options options,
              nnt_trace_callback callback, void *context, nnt_error *err)
{
    __attribute__((cleanup(forget_op))) receiver r = {callback, context, .values = DEFAULT_VALUES};
    const nnt_option own[] = {
        {"backward", nnt_option_bool, &r.backward, NULL},
        {"filter", nnt_option_text, &r.filter, NULL},
        {"values", nnt_option_u64, &r.values, NULL},
        {"dump", nnt_option_text, &r.folder, NULL},
        {0},
    };
    nnt_eval_request request = {.more_options = own, .send = request_trace, .context = &r};
    return nnt_eval_send(client, model, options, &request, err);
}
