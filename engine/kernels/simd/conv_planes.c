/* The two products of conv_planes.h. Both keep three outputs by four vectors in registers, which
 * leaves four for operands on a machine with sixteen. */
#include "engine/kernels/simd/conv_planes.h"

enum {
    OUTPUTS = 3,
    VECTORS = NNT_PLANE_RUN / VEC_LANES,
    /* Memory delivers about one cache line in this many steps of twelve multiply-adds. */
    STEPS_PER_LINE = 2,
};

/* One run of cells of a constant number of outputs. */
VEC_INLINE void combine_run(const nnt_plane_sum *sum, size_t outputs, const float *in,
                            const float *weights, const float *bias, bool relu, float *out,
                            size_t out_step)
{
    vec sums[OUTPUTS][VECTORS];
    VEC_UNROLL
    for (size_t i = 0; i < outputs * VECTORS; i++)
        sums[i / VECTORS][i % VECTORS] = bias ? vec_broadcast(bias[i / VECTORS]) : vec_zero();

    for (const nnt_plane_term *term = sum->terms; term < sum->terms + sum->term_count; term++) {
        vec weight[OUTPUTS];
        VEC_UNROLL
        for (size_t output = 0; output < outputs; output++)
            weight[output] = vec_broadcast(weights[term->weight + output * sum->weight_step]);
        VEC_UNROLL
        for (size_t i = 0; i < VECTORS; i++) {
            vec cells = vec_load(in + term->plane + i * VEC_LANES);
            VEC_UNROLL
            for (size_t output = 0; output < outputs; output++)
                sums[output][i] = vec_fma(weight[output], cells, sums[output][i]);
        }
    }

    VEC_UNROLL
    for (size_t i = 0; i < outputs * VECTORS; i++) {
        vec value = sums[i / VECTORS][i % VECTORS];
        vec_store(out + i / VECTORS * out_step + i % VECTORS * VEC_LANES,
                  relu ? vec_relu(value) : value);
    }
}

void NNT_ISA_SYMBOL(nnt_planes_combine)(const nnt_plane_sum *sum, const float *in,
                                        const float *weights, const float *bias, bool relu,
                                        const nnt_planes *out)
{
    size_t step = out->plane_step;
    for (size_t first = 0; first < sum->outputs; first += OUTPUTS) {
        size_t left = sum->outputs - first;
        const float *own_weights = weights + first * sum->weight_step;
        const float *own_bias = bias ? bias + first : NULL;
        for (size_t cell = 0; cell < sum->cells; cell += NNT_PLANE_RUN) {
            nnt_lookahead_fetch(out->ahead, sum->term_count / STEPS_PER_LINE);
            float *to = out->data + first * step + cell;
            if (left >= OUTPUTS)
                combine_run(sum, OUTPUTS, in + cell, own_weights, own_bias, relu, to, step);
            else if (left == 2)
                combine_run(sum, 2, in + cell, own_weights, own_bias, relu, to, step);
            else
                combine_run(sum, 1, in + cell, own_weights, own_bias, relu, to, step);
        }
    }
}

/* The dot product of each of some planes with each of some others. */
static void dot_planes(const float *const ins[VECTORS], const float *const outs[OUTPUTS],
                       size_t cells, nnt_lookahead *ahead, float dots[OUTPUTS][VECTORS])
{
    vec sums[OUTPUTS][VECTORS];
    VEC_UNROLL
    for (size_t i = 0; i < (size_t)OUTPUTS * VECTORS; i++)
        sums[i / VECTORS][i % VECTORS] = vec_zero();

    for (size_t cell = 0; cell < cells; cell += VEC_LANES) {
        if (cell / VEC_LANES % STEPS_PER_LINE == 0)
            nnt_lookahead_fetch(ahead, 1);
        vec out[OUTPUTS];
        VEC_UNROLL
        for (size_t output = 0; output < OUTPUTS; output++)
            out[output] = vec_load(outs[output] + cell);
        VEC_UNROLL
        for (size_t i = 0; i < VECTORS; i++) {
            vec in = vec_load(ins[i] + cell);
            VEC_UNROLL
            for (size_t output = 0; output < OUTPUTS; output++)
                sums[output][i] = vec_fma(out[output], in, sums[output][i]);
        }
    }

    VEC_UNROLL
    for (size_t i = 0; i < (size_t)OUTPUTS * VECTORS; i++)
        dots[i / VECTORS][i % VECTORS] = vec_sum(sums[i / VECTORS][i % VECTORS]);
}

void NNT_ISA_SYMBOL(nnt_planes_correlate)(const nnt_plane_sum *sum, const float *in,
                                          const nnt_planes *dout, float *dweights)
{
    /* A group that is short of outputs or terms repeats its last, and ignores the result. */
    for (size_t first = 0; first < sum->outputs; first += OUTPUTS) {
        size_t outputs = nnt_min(sum->outputs - first, OUTPUTS);
        const float *outs[OUTPUTS];
        for (size_t i = 0; i < OUTPUTS; i++)
            outs[i] = dout->data + (first + nnt_min(i, outputs - 1)) * dout->plane_step;

        for (size_t done = 0; done < sum->term_count; done += VECTORS) {
            const nnt_plane_term *terms = sum->terms + done;
            size_t count = nnt_min(sum->term_count - done, VECTORS);
            const float *ins[VECTORS];
            for (size_t i = 0; i < VECTORS; i++)
                ins[i] = in + terms[nnt_min(i, count - 1)].plane;

            float dots[OUTPUTS][VECTORS];
            dot_planes(ins, outs, sum->cells, dout->ahead, dots);
            for (size_t output = 0; output < outputs; output++) {
                float *own = dweights + (first + output) * sum->weight_step;
                for (size_t i = 0; i < count; i++)
                    own[terms[i].weight] += dots[output][i];
            }
        }
    }
}
