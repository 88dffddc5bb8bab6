/* A relu's mask, in groups of words. Neighbouring elements have the same bit of neighbouring words,
 * so the compiler turns the loops over a group's words into vector instructions. */
#include "engine/ops/relu_mask.h"

#include <assert.h>
#include <string.h>

#include "base/checked.h"

enum {
    WORD_BITS = 32,
    GROUP_WORDS = 16,
    GROUP_ELEMENTS = GROUP_WORDS * WORD_BITS,
};

static_assert(NNT_SPAN_ELEMENTS % GROUP_ELEMENTS == 0, "no two spans may share a group");

static int mask_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    size_t groups = nnt_div_up(nnt_input_count(node, 0), GROUP_ELEMENTS);
    outputs[0] = (nnt_type){.shape = NNT_SHAPE(groups * GROUP_WORDS), .dtype = NNT_INT32};
    return 1;
}

static void pack_group(const float *restrict y, uint32_t *restrict words)
{
    memset(words, 0, GROUP_WORDS * sizeof *words);
    for (size_t bit = 0; bit < WORD_BITS; bit++) {
        for (size_t word = 0; word < GROUP_WORDS; word++)
            words[word] |= (0U - (y[bit * GROUP_WORDS + word] > 0)) & 1U << bit;
    }
}

static void mask_span(const nnt_call *call, size_t first, size_t count)
{
    const float *y = nnt_in(call, 0);
    uint32_t *words = call->out[0];
    size_t end = first + count;
    size_t at = first;
    for (; at + GROUP_ELEMENTS <= end; at += GROUP_ELEMENTS)
        pack_group(y + at, words + at / WORD_BITS);
    if (at < end) {
        float padded[GROUP_ELEMENTS] = {0};
        memcpy(padded, y + at, (end - at) * sizeof *padded);
        pack_group(padded, words + at / WORD_BITS);
    }
}

static void mask_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_input_count(call->node, 0), mask_span);
}

const nnt_op_def nnt_op_relu_mask = {
    .name = "relu_mask",
    .n_inputs = 1,
    .flags = NNT_OP_NO_GRADIENT,
    .infer = mask_infer,
    .run = mask_run,
};

static void unpack_group(const uint32_t *restrict words, float *restrict slopes)
{
    for (size_t bit = 0; bit < WORD_BITS; bit++) {
        for (size_t word = 0; word < GROUP_WORDS; word++)
            slopes[bit * GROUP_WORDS + word] = (float)(int32_t)(words[word] >> bit & 1);
    }
}

static void grad_span(const nnt_call *call, size_t first, size_t count)
{
    const uint32_t *words = call->in[1];
    float slopes[GROUP_ELEMENTS];
    for (size_t at = first; at < first + count; at += GROUP_ELEMENTS) {
        unpack_group(words + at / WORD_BITS, slopes);
        call->kernels->span->multiply(nnt_min(GROUP_ELEMENTS, first + count - at),
                                      nnt_in(call, 0) + at, slopes, nnt_out(call, 0) + at);
    }
}

static void grad_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_input_count(call->node, 0), grad_span);
}

const nnt_op_def nnt_op_masked_relu_grad = {
    .name = "masked_relu_grad",
    .n_inputs = 2,
    .flags = NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_like_input,
    .run = grad_run,
    .in_place_inputs = 1,
};
