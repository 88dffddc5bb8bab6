/* The definition of an op. Passes, the planner and the tests know an op only through this. */
#pragma once

#include "engine/graph/graph.h"
#include "engine/kernels/kernels.h"
#include "engine/ops/step.h"

/* What a program is planned for. */
typedef struct {
    const nnt_kernels *kernels;
    size_t threads;
} nnt_target;

/* A node with its memory, ready to run. */
typedef struct {
    const nnt_node *node;
    const void *attrs;
    void *const *in;
    void *const *out;
    const nnt_kernels *kernels;
    nnt_workers workers;
    nnt_step *step;
} nnt_call;

/* A node being differentiated. Its rule sets dx[i] wherever wanted[i] holds, with the type of
 * input i, layout included. It may also set others; they are dropped. */
typedef struct {
    nnt_graph *graph;
    const void *attrs;
    nnt_tensor *const *x;
    nnt_tensor *const *y;
    nnt_tensor *const *dy; /* NULL for an output that the loss does not depend on. */
    size_t n_inputs;
    const bool *wanted;
    nnt_tensor **dx;
} nnt_grad;

enum {
    NNT_OP_NO_GRADIENT = 1 << 0, /* Its outputs count as constants. */
    NNT_OP_VIEW = 1 << 1,        /* Its output is its input's memory, and it never runs. */
    NNT_OP_RESULT = 1 << 2,      /* It writes to the step, so it is never pruned. */
    NNT_OP_UPDATE = 1 << 3,      /* It changes its inputs after the first, which are variables. */
    NNT_OP_FUSES_RELU = 1 << 4,  /* It obeys nnt_node.relu. */
    NNT_OP_VARIADIC = 1 << 5,    /* It takes any number of inputs. */
    NNT_OP_GATE = 1 << 6,        /* It sets the step's flow, so no update may move above it. */
    NNT_OP_MIXES_SAMPLES =
        1 << 7, /* A forward op whose result would change if the batch were split. */
};

struct nnt_op_def {
    const char *name;
    size_t n_inputs;
    size_t attrs_bytes;
    unsigned flags;

    /* Checks the inputs and returns how many output types it wrote. It cannot rely on the inputs'
     * layouts being the wanted ones yet; it is asked again once they are. */
    int (*infer)(const nnt_node *node, nnt_type *outputs, nnt_error *err);

    /* The layout that an input must have. Without it, row-major. */
    nnt_layout (*layout)(const nnt_node *node, size_t input);

    size_t (*scratch)(const nnt_node *node, const nnt_target *target);
    /* Floating-point operations, for the cost of recomputing. Without it, moving its operands. */
    double (*flops)(const nnt_node *node);
    void (*run)(const nnt_call *call);
    void (*build_grad)(const nnt_grad *grad);

    /* Whether the node draws random numbers. Without it, it does not. */
    bool (*is_random)(const nnt_node *node);

    /* So many inputs after the first are only read, even under NNT_OP_UPDATE. */
    size_t unchanged_inputs;

    /* So many outputs at the end may be NULL when it runs, if nothing reads them. */
    size_t optional_outputs;

    /* Output `in_place_output` may overwrite any of the first `in_place_inputs` inputs. */
    size_t in_place_inputs;
    size_t in_place_output;
};

/* Every op, ending with NULL. */
extern const nnt_op_def *const nnt_op_table[];

/* Pieces that many definitions share. */

int nnt_infer_no_outputs(const nnt_node *node, nnt_type *outputs, nnt_error *err);
int nnt_infer_like_input(const nnt_node *node, nnt_type *outputs, nnt_error *err);

/* As nnt_infer_like_input, and all inputs must have one shape. */
int nnt_infer_elementwise(const nnt_node *node, nnt_type *outputs, nnt_error *err);

bool nnt_always_random(const nnt_node *node);

/* Any layout serves, as long as all inputs share it. */
nnt_layout nnt_layout_shared(const nnt_node *node, size_t input);

/* Channels last for four axes, and otherwise row-major. */
nnt_layout nnt_layout_image(const nnt_node *node, size_t input);

/* Spreads `count` elements over the pool in spans of this many, whatever the thread count. */
enum {
    NNT_SPAN_ELEMENTS = 16384
};
typedef void nnt_span_fn(const nnt_call *call, size_t first, size_t count);
void nnt_call_spans(const nnt_call *call, size_t count, nnt_span_fn *run);

/* The same for `rows` of `columns` elements, in spans of whole rows. */
void nnt_call_rows(const nnt_call *call, size_t rows, size_t columns, nnt_span_fn *run);

/* Sums what `run` returns for the spans of input 0, in a fixed order. The op's scratch function
 * must be nnt_scratch_for_sum. */
typedef double nnt_span_sum_fn(const nnt_call *call, size_t first, size_t count);
double nnt_call_sum(const nnt_call *call, nnt_span_sum_fn *run);
size_t nnt_scratch_for_sum(const nnt_node *node, const nnt_target *target);

/* Runs a kernel from the first inputs to output 0. */
void nnt_call_unary(const nnt_call *call, nnt_unary_kernel *kernel);
void nnt_call_binary(const nnt_call *call, nnt_binary_kernel *kernel);

static inline const nnt_shape *nnt_input_shape(const nnt_node *node, size_t input)
{
    return &node->inputs[input]->type.shape;
}

static inline size_t nnt_input_count(const nnt_node *node, size_t input)
{
    return nnt_tensor_count(node->inputs[input]);
}

static inline float *nnt_in(const nnt_call *call, size_t input)
{
    return call->in[input];
}

static inline float *nnt_out(const nnt_call *call, size_t output)
{
    return call->out[output];
}
