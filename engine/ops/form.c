/* A narrow form holds blocks of neighbours in memory, each of which converts by itself. */
#include "engine/ops/form.h"

#include <math.h>
#include <string.h>

#include "base/checked.h"

enum {
    BLOCK_ELEMENTS = 64
};

#define LARGEST_HALF 65504.0F

typedef struct {
    float scale;
    int8_t steps[BLOCK_ELEMENTS];
} int8_block;

_Static_assert(NNT_SPAN_ELEMENTS % BLOCK_ELEMENTS == 0, "a span starts at a block");

static void narrow_to_fp16(const float *values, void *block)
{
    float bounded[BLOCK_ELEMENTS];
    for (size_t i = 0; i < BLOCK_ELEMENTS; i++)
        bounded[i] =
            fabsf(values[i]) > LARGEST_HALF ? copysignf(LARGEST_HALF, values[i]) : values[i];
    nnt_kernels_ref.half->pack(BLOCK_ELEMENTS, bounded, block);
}

static void widen_fp16(const nnt_kernels *kernels, const void *blocks, size_t count, float *values)
{
    kernels->half->unpack(count, blocks, values);
}

static void narrow_to_int8(const float *values, void *block)
{
    float largest = 0;
    for (size_t i = 0; i < BLOCK_ELEMENTS; i++)
        largest = fabsf(values[i]) > largest ? fabsf(values[i]) : largest;
    int8_block made = {.scale = largest / INT8_MAX};
    for (size_t i = 0; isnormal(made.scale) && i < BLOCK_ELEMENTS; i++)
        made.steps[i] = (int8_t)lrintf(values[i] / made.scale);
    memcpy(block, &made, sizeof made);
}

static void widen_steps(const int8_block *restrict block, size_t count, float *restrict values)
{
    for (size_t i = 0; i < count; i++)
        values[i] = block->scale * (float)block->steps[i];
}

/* Whole blocks come first, since the compiler vectorises a loop of known length. */
static void widen_int8(const nnt_kernels *kernels, const void *blocks, size_t count, float *values)
{
    (void)kernels;
    const int8_block *block = blocks;
    for (; count >= BLOCK_ELEMENTS; count -= BLOCK_ELEMENTS, values += BLOCK_ELEMENTS)
        widen_steps(block++, BLOCK_ELEMENTS, values);
    widen_steps(block, count, values);
}

static const struct {
    size_t block_bytes;
    void (*narrow)(const float *values, void *block);
    void (*widen)(const nnt_kernels *kernels, const void *blocks, size_t count, float *values);
} forms[] = {
    [NNT_FORM_FP16] = {BLOCK_ELEMENTS * sizeof(uint16_t), narrow_to_fp16, widen_fp16},
    [NNT_FORM_INT8] = {sizeof(int8_block), narrow_to_int8, widen_int8},
};

size_t nnt_variable_bytes(const nnt_variable *variable)
{
    if (variable->form == NNT_FORM_FP32)
        return nnt_type_bytes(&variable->type);
    size_t blocks = nnt_div_up(nnt_shape_count(&variable->type.shape), BLOCK_ELEMENTS);
    return blocks * forms[variable->form].block_bytes;
}

void nnt_variable_narrow(const nnt_variable *variable, void *memory)
{
    size_t count = variable->form == NNT_FORM_FP32 ? 0 : nnt_shape_count(&variable->type.shape);
    char *block = memory;
    for (size_t first = 0; first < count; first += BLOCK_ELEMENTS) {
        float values[BLOCK_ELEMENTS] = {0};
        memcpy(values, (float *)memory + first,
               nnt_min(BLOCK_ELEMENTS, count - first) * sizeof(float));
        forms[variable->form].narrow(values, block);
        block += forms[variable->form].block_bytes;
    }
}

/* From the end, so that no block is overwritten before it is read. */
void nnt_variable_widen(const nnt_variable *variable, void *memory)
{
    size_t count = variable->form == NNT_FORM_FP32 ? 0 : nnt_shape_count(&variable->type.shape);
    for (size_t block = nnt_div_up(count, BLOCK_ELEMENTS); block-- > 0;) {
        float values[BLOCK_ELEMENTS];
        size_t first = block * BLOCK_ELEMENTS;
        const char *from = (char *)memory + block * forms[variable->form].block_bytes;
        forms[variable->form].widen(&nnt_kernels_ref, from, BLOCK_ELEMENTS, values);
        memcpy((float *)memory + first, values,
               nnt_min(BLOCK_ELEMENTS, count - first) * sizeof(float));
    }
}

static int widen_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[0] = *(const nnt_type *)node->attrs;
    return 1;
}

static void widen_span(const nnt_call *call, size_t first, size_t count)
{
    nnt_form form = call->node->inputs[0]->variable->form;
    const char *from = (char *)call->in[0] + first / BLOCK_ELEMENTS * forms[form].block_bytes;
    forms[form].widen(call->kernels, from, count, nnt_out(call, 0) + first);
}

static void widen_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_tensor_count(call->node->outputs[0]), widen_span);
}

const nnt_op_def nnt_op_widen = {
    .name = "widen",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_type),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = widen_infer,
    .run = widen_run,
};
