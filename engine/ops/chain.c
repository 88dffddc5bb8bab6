/* Runs every link of a chain on one small block of elements before it goes on to the next. */
#include "engine/ops/chain.h"

#include "base/checked.h"
#include "engine/ops/activation.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/binary.h"
#include "engine/ops/broadcast.h"

enum {
    /* A block of every link's result fits in the first-level cache. */
    BLOCK_ELEMENTS = 512
};

#define KERNEL(name) offsetof(nnt_span_kernels, name)
#define SAME_NAME(name)                                                                            \
    {                                                                                              \
        &nnt_op_##name, KERNEL(name)                                                               \
    }
#define ACTIVATION(name) SAME_NAME(name), SAME_NAME(name##_grad)

static const struct {
    const nnt_op_def *op;
    size_t kernel;
} linkable[] = {
    SAME_NAME(add),         {&nnt_op_broadcast_add, KERNEL(add)},
    SAME_NAME(subtract),    SAME_NAME(multiply),
    SAME_NAME(divide),      SAME_NAME(affine),
    SAME_NAME(sqrt),        ACTIVATION(relu),
    ACTIVATION(sigmoid),    ACTIVATION(tanh),
    ACTIVATION(leaky_relu), ACTIVATION(elu),
    ACTIVATION(selu),       ACTIVATION(softplus),
    ACTIVATION(swish),      ACTIVATION(gelu),
    ACTIVATION(tanh_gelu),  ACTIVATION(sigmoid_gelu),
    ACTIVATION(mish),
};

bool nnt_chain_link_of(const nnt_node *node, nnt_chain_link *link)
{
    for (size_t i = 0; i < NNT_COUNT(linkable); i++) {
        if (linkable[i].op != node->op)
            continue;
        *link = (nnt_chain_link){.kernel = linkable[i].kernel, .n_operands = node->n_inputs};
        if (node->op == &nnt_op_add && node->relu)
            link->kernel = KERNEL(add_relu);
        if (node->op == &nnt_op_affine)
            link->affine = *(const nnt_affine_attrs *)node->attrs;
        return true;
    }
    return false;
}

static int chain_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    const nnt_chain_attrs *chain = node->attrs;
    int count = 0;
    for (size_t i = 0; i < chain->n_links; i++) {
        if (chain->links[i].kept)
            outputs[count++] = chain->type;
    }
    return count;
}

static void run_link(const nnt_span_kernels *span, const nnt_chain_link *link, size_t count,
                     const float *const *values, float *y)
{
    const void *kernel = (const char *)span + link->kernel;
    const float *x = values[link->operands[0]];
    if (link->kernel == KERNEL(affine))
        span->affine(count, link->affine.scale, link->affine.shift, x, y);
    else if (link->n_operands == 1)
        (*(nnt_unary_kernel *const *)kernel)(count, x, y);
    else
        (*(nnt_binary_kernel *const *)kernel)(count, x, values[link->operands[1]], y);
}

static void run_block(const nnt_call *call, size_t first, size_t count)
{
    const nnt_chain_attrs *chain = call->attrs;
    _Alignas(64) float buffers[NNT_CHAIN_INPUTS + NNT_CHAIN_LINKS][BLOCK_ELEMENTS];
    const float *values[NNT_CHAIN_INPUTS + NNT_CHAIN_LINKS] = {0};
    for (size_t i = 0; i < NNT_CHAIN_INPUTS && call->node->inputs[i]; i++)
        values[i] = nnt_broadcast_view(&chain->type, nnt_input_shape(call->node, i),
                                       nnt_in(call, i), first, count, buffers[i]);
    for (size_t i = 0; i < chain->n_links; i++) {
        const nnt_chain_link *link = &chain->links[i];
        float *y = link->kept ? nnt_out(call, link->output) + first : buffers[NNT_CHAIN_INPUTS + i];
        run_link(call->kernels->span, link, count, values, y);
        values[NNT_CHAIN_INPUTS + i] = y;
    }
}

static void chain_span(const nnt_call *call, size_t first, size_t count)
{
    for (size_t done = 0; done < count; done += BLOCK_ELEMENTS)
        run_block(call, first + done, nnt_min(BLOCK_ELEMENTS, count - done));
}

static void chain_run(const nnt_call *call)
{
    const nnt_chain_attrs *chain = call->attrs;
    nnt_call_spans(call, nnt_shape_count(&chain->type.shape), chain_span);
}

const nnt_op_def nnt_op_chain = {
    .name = "chain",
    .n_inputs = NNT_CHAIN_INPUTS,
    .attrs_bytes = sizeof(nnt_chain_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = chain_infer,
    .run = chain_run,
    /* Output 0 is written last, when no link needs that block of any input again. */
    .in_place_inputs = NNT_CHAIN_INPUTS,
};
