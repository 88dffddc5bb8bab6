/* The loops of conv_planes.h. Both products keep three outputs by four vectors in registers, which
 * leaves four for operands on a machine with sixteen. */
#include "engine/kernels/simd/conv_planes.h"

#include <string.h>

enum {
    OUTPUTS = 3,
    VECTORS = NNT_PLANE_RUN / VEC_LANES,
    /* Memory delivers about one cache line in this many steps of twelve multiply-adds. */
    STEPS_PER_LINE = 2,
};

/* What one row of cells has in common with the image, in floats. */
typedef struct {
    size_t in_image, in_buffer, count;
} shared_floats;

/* Those of `count` positions from `start` on that are between 0 and `size`. */
static nnt_range clip(ptrdiff_t start, size_t count, size_t size)
{
    ptrdiff_t stop = start + (ptrdiff_t)count;
    size_t first = start > 0 ? (size_t)start : 0;
    size_t end = stop > 0 ? nnt_min((size_t)stop, size) : 0;
    return end > first ? (nnt_range){first, end - first} : (nnt_range){0, 0};
}

static shared_floats find_shared(const nnt_patch *patch, size_t row, size_t phase)
{
    nnt_range rows =
        clip(patch->top + (ptrdiff_t)(row * patch->stride_h + phase), 1, patch->height);
    nnt_range pixels = clip(patch->left, patch->columns * patch->stride_w, patch->width);
    if (rows.count == 0 || pixels.count == 0)
        return (shared_floats){0};
    return (shared_floats){
        .in_image = (rows.first * patch->width + pixels.first) * patch->channels,
        .in_buffer = (size_t)((ptrdiff_t)pixels.first - patch->left) * patch->channels,
        .count = pixels.count * patch->channels,
    };
}

nnt_lookahead NNT_ISA_SYMBOL(nnt_patch_lookahead)(const nnt_patch *patch, const float *image)
{
    nnt_range rows = clip(patch->top, patch->rows * patch->stride_h, patch->height);
    nnt_range pixels = clip(patch->left, patch->columns * patch->stride_w, patch->width);
    return (nnt_lookahead){
        .start = image + (rows.first * patch->width + pixels.first) * patch->channels,
        .rows = pixels.count > 0 ? rows.count : 0,
        .row_floats = pixels.count * patch->channels,
        .row_step = patch->width * patch->channels,
    };
}

/* For rows of a few kilobytes glibc's memcpy takes the string instruction, which on AMD is several
 * times slower than this unless both sides happen to be aligned. */
static void copy_floats(const float *from, size_t count, float *to)
{
    size_t done = 0;
    for (; done + VEC_LANES <= count; done += VEC_LANES)
        vec_store(to + done, vec_load(from + done));
    if (done < count)
        vec_store_part(to + done, vec_load_part(from + done, count - done), count - done);
}

/* From [cells][group] to `group` planes. Each load runs on into the next cells, harmlessly. */
static void deinterleave(const float *from, size_t cells, size_t group, nnt_planes to)
{
    for (size_t first = 0; first < group; first += VEC_LANES) {
        for (size_t cell = 0; cell < cells; cell += VEC_LANES) {
            nnt_lookahead_fetch(to.ahead, 1);
            vec square[VEC_LANES];
            VEC_UNROLL
            for (size_t i = 0; i < VEC_LANES; i++)
                square[i] = vec_load(from + (cell + i) * group + first);
            vec_transpose(square);
            VEC_UNROLL
            for (size_t i = 0; i < VEC_LANES; i++) {
                if (first + i < group)
                    vec_store(to.data + (first + i) * to.plane_step + cell, square[i]);
            }
        }
    }
}

/* The reverse. A store may run on into the start of the next cells, so those are written later. */
static void interleave(nnt_planes from, size_t cells, size_t group, float *to)
{
    for (size_t chunk = nnt_div_up(group, VEC_LANES); chunk-- > 0;) {
        size_t first = chunk * VEC_LANES;
        for (size_t cell = 0; cell < cells; cell += VEC_LANES) {
            nnt_lookahead_fetch(from.ahead, 1);
            vec square[VEC_LANES];
            VEC_UNROLL
            for (size_t i = 0; i < VEC_LANES; i++)
                square[i] =
                    vec_load(from.data + nnt_min(first + i, group - 1) * from.plane_step + cell);
            vec_transpose(square);
            VEC_UNROLL
            for (size_t i = 0; i < VEC_LANES; i++)
                vec_store(to + (cell + i) * group + first, square[i]);
        }
    }
}

static nnt_planes planes_from(const nnt_planes *planes, size_t first)
{
    nnt_planes rest = *planes;
    rest.data += first * rest.plane_step;
    return rest;
}

void NNT_ISA_SYMBOL(nnt_planes_split)(const nnt_planes *planes, const nnt_patch *patch,
                                      const float *image, float *buffer)
{
    size_t group = patch->stride_w * patch->channels;
    size_t cells = nnt_round_up(patch->rows * planes->pitch, VEC_LANES) + (size_t)2 * NNT_PLANE_RUN;
    for (size_t phase = 0; phase < patch->stride_h; phase++) {
        nnt_planes own = planes_from(planes, phase * group);
        float *padded = group == 1 ? own.data : buffer;
        size_t filled = 0;
        for (size_t row = 0; row < patch->rows; row++) {
            shared_floats shared = find_shared(patch, row, phase);
            size_t start = row * planes->pitch * group + shared.in_buffer;
            memset(padded + filled, 0, (start - filled) * sizeof *padded);
            copy_floats(image + shared.in_image, shared.count, padded + start);
            filled = start + shared.count;
        }
        memset(padded + filled, 0, (cells * group - filled) * sizeof *padded);
        if (group > 1)
            deinterleave(buffer, cells, group, own);
    }
}

void NNT_ISA_SYMBOL(nnt_planes_merge)(const nnt_planes *planes, const nnt_patch *patch,
                                      float *image, float *buffer)
{
    size_t group = patch->stride_w * patch->channels;
    for (size_t phase = 0; phase < patch->stride_h; phase++) {
        nnt_planes own = planes_from(planes, phase * group);
        if (group > 1)
            interleave(own, patch->rows * planes->pitch, group, buffer);
        const float *padded = group == 1 ? own.data : buffer;
        for (size_t row = 0; row < patch->rows; row++) {
            shared_floats shared = find_shared(patch, row, phase);
            copy_floats(padded + row * planes->pitch * group + shared.in_buffer, shared.count,
                        image + shared.in_image);
        }
    }
}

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
