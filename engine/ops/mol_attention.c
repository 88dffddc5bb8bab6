/* Mixture-of-logistics attention and its gradient, one sample to a task. Neighbouring rows share
 * the edge between them, so each component needs its distribution function at length + 1 edges. */
#include "engine/ops/mol_attention.h"

#include <string.h>

#include "engine/ops/arithmetic.h"

#define LEAST_SPREAD 1e-8F

enum {
    MIXTURE,
    VALUE,
    STATE,
    LENGTHS,
    DY,
    DNEW_STATE,
};

/* The outputs of the gradient. */
enum {
    DMIXTURE,
    DSTATE,
    DVALUE,
};

/* The parts of a mixture, each with a number for every component. */
enum {
    ADVANCES,
    SPREADS,
    SHARES,
    PARTS,
};

typedef struct {
    size_t samples, steps, width, components;
} mol_sizes;

typedef struct {
    const nnt_span_kernels *span;
    mol_sizes sizes;
    size_t length;
    const float *value, *state;
    /* In scratch: the mixture after its exponentials and softmax, */
    float *advances, *spreads, *shares;
    /* and numbers for each row or edge. */
    float *scores, *edges, *mass_below, *dmass;
} mol_sample;

enum {
    EDGE_ARRAYS = 4,
    EDGE_FLOPS = 20, /* For one component's sigmoid. */
};

static mol_sizes sizes_of(const nnt_node *node)
{
    const nnt_shape *value = nnt_input_shape(node, VALUE);
    mol_sizes sizes = {
        .samples = value->dims[0],
        .width = nnt_shape_last(value),
        .components = nnt_shape_last(nnt_input_shape(node, STATE)),
    };
    sizes.steps = nnt_shape_count(value) / sizes.samples / sizes.width;
    return sizes;
}

static size_t scratch_floats(const mol_sizes *sizes)
{
    return PARTS * sizes->components + EDGE_ARRAYS * (sizes->steps + 1);
}

static size_t mol_scratch(const nnt_node *node, const nnt_target *target)
{
    mol_sizes sizes = sizes_of(node);
    return target->threads * scratch_floats(&sizes) * sizeof(float);
}

static int mol_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    mol_sizes sizes = sizes_of(node);
    size_t positions = sizes.samples * sizes.components;
    if (nnt_input_count(node, STATE) != positions ||
        nnt_input_count(node, MIXTURE) != PARTS * positions)
        return nnt_fail(err, -EINVAL, "a mixture of %s does not fit a state of %s",
                        NNT_SHAPE_TEXT(*nnt_input_shape(node, MIXTURE)),
                        NNT_SHAPE_TEXT(*nnt_input_shape(node, STATE)));
    if (node->inputs[LENGTHS] && nnt_input_count(node, LENGTHS) != sizes.samples)
        return nnt_fail(err, -EINVAL, "the lengths are %s, expected one number for each sample",
                        NNT_SHAPE_TEXT(*nnt_input_shape(node, LENGTHS)));
    nnt_shape shape = *nnt_input_shape(node, STATE);
    outputs[1] = nnt_type_of_floats(shape);
    shape.dims[shape.rank - 1] = sizes.width;
    outputs[0] = nnt_type_of_floats(shape);
    return 2;
}

static size_t length_of(const nnt_call *call, size_t index, size_t steps)
{
    const float *lengths = nnt_in(call, LENGTHS);
    if (!lengths || lengths[index] >= (double)steps)
        return steps;
    return lengths[index] > 0 ? (size_t)lengths[index] : 0;
}

static mol_sample start_sample(const nnt_call *call, size_t index, size_t thread)
{
    mol_sizes sizes = sizes_of(call->node);
    size_t components = sizes.components;
    float *scratch = (float *)call->workers.scratch + thread * scratch_floats(&sizes);
    mol_sample sample = {
        .span = call->kernels->span,
        .sizes = sizes,
        .length = length_of(call, index, sizes.steps),
        .value = nnt_in(call, VALUE) + index * sizes.steps * sizes.width,
        .state = nnt_in(call, STATE) + index * components,
        .advances = scratch + ADVANCES * components,
        .spreads = scratch + SPREADS * components,
        .shares = scratch + SHARES * components,
        .scores = scratch + PARTS * components,
    };
    sample.edges = sample.scores + sizes.steps + 1;
    sample.mass_below = sample.edges + sizes.steps + 1;
    sample.dmass = sample.mass_below + sizes.steps + 1;

    const float *mixture = nnt_in(call, MIXTURE) + index * PARTS * components;
    sample.span->exp(components, mixture + ADVANCES * components, sample.advances);
    sample.span->exp(components, mixture + SPREADS * components, sample.spreads);
    sample.span->softmax(1, components, mixture + SHARES * components, sample.shares);
    memset(sample.scores, 0, sizes.steps * sizeof *sample.scores);
    return sample;
}

/* Adds component `k` to the scores, leaving its standardised edges and the mass below each. */
static void add_component(const mol_sample *sample, size_t k)
{
    float position = sample->state[k] + sample->advances[k];
    float spread = sample->spreads[k] + LEAST_SPREAD;
    for (size_t edge = 0; edge <= sample->length; edge++)
        sample->edges[edge] = ((float)edge + 0.5F - position) / spread;
    sample->span->sigmoid(sample->length + 1, sample->edges, sample->mass_below);
    for (size_t t = 0; t < sample->length; t++)
        sample->scores[t] +=
            sample->shares[k] * (sample->mass_below[t + 1] - sample->mass_below[t]);
}

static void mol_task(void *context, size_t index, size_t thread)
{
    const nnt_call *call = context;
    mol_sample sample = start_sample(call, index, thread);
    size_t components = sample.sizes.components;
    size_t width = sample.sizes.width;
    for (size_t k = 0; k < components; k++)
        add_component(&sample, k);

    float *y = nnt_out(call, 0) + index * width;
    memset(y, 0, width * sizeof *y);
    for (size_t t = 0; t < sample.length; t++)
        sample.span->combine(width, 1, y, sample.scores[t], sample.value + t * width, y);
    if (call->out[1])
        sample.span->add(components, sample.state, sample.advances,
                         nnt_out(call, 1) + index * components);
}

static void mol_run(const nnt_call *call)
{
    nnt_pool_run(call->workers.pool, sizes_of(call->node).samples, mol_task, (void *)call);
}

static void mol_build_grad(const nnt_grad *grad)
{
    nnt_tensor *const *x = grad->x;
    nnt_tensor *dy = grad->dy[0] ? grad->dy[0] : nnt_emit_fill(grad->graph, &grad->y[0]->type, 0);
    nnt_tensor *first = NNT_EMIT(grad->graph, &nnt_op_mol_attention_grad, NULL, x[MIXTURE],
                                 x[VALUE], x[STATE], x[LENGTHS], dy, grad->dy[1]);
    grad->dx[MIXTURE] = nnt_tensor_sibling(first, DMIXTURE);
    grad->dx[STATE] = nnt_tensor_sibling(first, DSTATE);
    grad->dx[VALUE] = nnt_tensor_sibling(first, DVALUE);
    if (grad->wanted[LENGTHS])
        grad->dx[LENGTHS] = nnt_emit_fill(grad->graph, &x[LENGTHS]->type, 0);
}

static double mol_flops(const nnt_node *node)
{
    mol_sizes sizes = sizes_of(node);
    size_t per_step = 2 * sizes.width + EDGE_FLOPS * sizes.components;
    return (double)(sizes.samples * sizes.steps) * (double)per_step;
}

const nnt_op_def nnt_op_mol_attention = {
    .name = "mol_attention",
    .n_inputs = 4,
    .infer = mol_infer,
    .scratch = mol_scratch,
    .flops = mol_flops,
    .run = mol_run,
    .build_grad = mol_build_grad,
    .optional_outputs = 1,
};

static int mol_grad_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[DMIXTURE] = node->inputs[MIXTURE]->type;
    outputs[DSTATE] = node->inputs[STATE]->type;
    outputs[DVALUE] = node->inputs[VALUE]->type;
    return DVALUE + 1;
}

/* The mass below an edge adds to the score of the row before it, and takes from the next. */
static void find_mass_gradient(const mol_sample *sample, const float *dy)
{
    size_t width = sample->sizes.width;
    sample->dmass[0] = 0;
    for (size_t t = 0; t < sample->length; t++) {
        float dscore = sample->span->dot(width, dy, sample->value + t * width);
        sample->dmass[t] -= dscore;
        sample->dmass[t + 1] = dscore;
    }
}

typedef struct {
    float position, spread, share;
} component_gradient;

/* Follows add_component for the same `k`. */
static component_gradient differentiate_component(const mol_sample *sample, size_t k)
{
    component_gradient d = {0};
    float factor = sample->shares[k] / (sample->spreads[k] + LEAST_SPREAD);
    for (size_t edge = 0; edge <= sample->length; edge++) {
        float mass = sample->mass_below[edge];
        float slope = sample->dmass[edge] * mass * (1 - mass) * factor;
        d.position -= slope;
        d.spread -= slope * sample->edges[edge];
        d.share += sample->dmass[edge] * mass;
    }
    return d;
}

static void write_value_gradient(const mol_sample *sample, const float *dy, float *dvalue)
{
    size_t width = sample->sizes.width;
    for (size_t t = 0; t < sample->sizes.steps; t++)
        sample->span->affine(width, sample->scores[t], 0, dy, dvalue + t * width);
}

static void mol_grad_task(void *context, size_t index, size_t thread)
{
    const nnt_call *call = context;
    mol_sample sample = start_sample(call, index, thread);
    size_t components = sample.sizes.components;
    const float *dy = nnt_in(call, DY) + index * sample.sizes.width;
    float *dmixture = nnt_out(call, DMIXTURE) + index * PARTS * components;
    float *dshares = dmixture + SHARES * components;

    find_mass_gradient(&sample, dy);
    for (size_t k = 0; k < components; k++) {
        add_component(&sample, k);
        component_gradient d = differentiate_component(&sample, k);
        if (call->in[DNEW_STATE])
            d.position += nnt_in(call, DNEW_STATE)[index * components + k];
        if (call->out[DSTATE])
            nnt_out(call, DSTATE)[index * components + k] = d.position;
        dmixture[ADVANCES * components + k] = d.position * sample.advances[k];
        dmixture[SPREADS * components + k] = d.spread * sample.spreads[k];
        dshares[k] = d.share;
    }
    sample.span->softmax_grad(1, components, dshares, sample.shares, dshares);
    if (call->out[DVALUE])
        write_value_gradient(
            &sample, dy, nnt_out(call, DVALUE) + index * sample.sizes.steps * sample.sizes.width);
}

static void mol_grad_run(const nnt_call *call)
{
    nnt_pool_run(call->workers.pool, sizes_of(call->node).samples, mol_grad_task, (void *)call);
}

static double mol_grad_flops(const nnt_node *node)
{
    return 2 * mol_flops(node);
}

const nnt_op_def nnt_op_mol_attention_grad = {
    .name = "mol_attention_grad",
    .n_inputs = 6,
    .flags = NNT_OP_NO_GRADIENT,
    .infer = mol_grad_infer,
    .scratch = mol_scratch,
    .flops = mol_grad_flops,
    .run = mol_grad_run,
    .optional_outputs = 2,
};
