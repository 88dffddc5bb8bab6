/* The gates of recurrent cells, a vector of units at a time.
 *
 * Going forwards, a row takes two passes, because the last tanh waits for the gates: in one loop
 * the chain would be too long for the processor to overlap one vector with the next.
 *
 * A sample's rows are a short run in a long sequence, which the processor does not learn to fetch.
 * So the work on each vector also asks for its share of the next step's rows. */
#include "engine/kernels/gates.h"

#include "engine/kernels/simd/groups.h"
#include "engine/kernels/simd/vec_math.h"

enum {
    CACHE_LINE_FLOATS = 16
};

/* One vector of units. */
typedef struct {
    size_t units, at, lanes;
    ptrdiff_t next;
} place;

VEC_INLINE vec load(place p, const float *row, size_t gate)
{
    return vec_load_upto(row + gate * p.units + p.at, p.lanes);
}

VEC_INLINE void store(place p, float *row, size_t gate, vec v)
{
    vec_store_upto(row + gate * p.units + p.at, v, p.lanes);
}

/* Into the second-level cache, since a whole product comes before its use. */
VEC_INLINE void fetch_next(place p, const float *row, size_t gates)
{
    const float *share = row + p.next * (ptrdiff_t)(gates * p.units) + gates * p.at;
    for (size_t i = 0; i < gates * p.lanes; i += CACHE_LINE_FLOATS)
        __builtin_prefetch(share + i, 0, 2);
}

VEC_INLINE vec gate_sum(const nnt_gate_step *s, place p, size_t gate)
{
    return vec_add(load(p, s->input, gate), load(p, s->product, gate));
}

/* These take the gradient `d` of an activation's result `y` to its argument. */
VEC_INLINE vec through_sigmoid(vec d, vec y)
{
    return vec_mul(d, vec_fnma(y, y, y));
}

VEC_INLINE vec through_tanh(vec d, vec y)
{
    return vec_mul(d, vec_fnma(y, y, vec_broadcast(1)));
}

VEC_INLINE void store_gate_grad(const nnt_gate_step_grad *s, place p, size_t gate, vec d)
{
    store(p, s->d_input, gate, d);
    store(p, s->d_product, gate, d);
}

/* Runs `function` on each vector of a step's units. */
#define EACH_PLACE(function, step)                                                                 \
    VEC_FOR_EACH(at, lanes, (step).units,                                                          \
                 function(&(step), (place){(step).units, at, lanes, (step).next}))

VEC_INLINE void lstm_cell(const nnt_gate_step *s, place p)
{
    fetch_next(p, s->input, NNT_LSTM_GATES);
    vec i = vec_sigmoid(gate_sum(s, p, NNT_LSTM_INPUT));
    vec f = vec_sigmoid(gate_sum(s, p, NNT_LSTM_FORGET));
    vec g = vec_tanh(gate_sum(s, p, NNT_LSTM_CANDIDATE));
    vec old_cell = load(p, s->cell, 0);
    store(p, s->gates, NNT_LSTM_INPUT, i);
    store(p, s->gates, NNT_LSTM_FORGET, f);
    store(p, s->gates, NNT_LSTM_CANDIDATE, g);
    store(p, s->memo, 0, old_cell);
    store(p, s->cell, 0, vec_fma(f, old_cell, vec_mul(i, g)));
}

VEC_INLINE void lstm_hidden(const nnt_gate_step *s, place p)
{
    fetch_next(p, s->memo, 1);
    vec o = vec_sigmoid(gate_sum(s, p, NNT_LSTM_OUTPUT));
    vec activated = vec_tanh(load(p, s->cell, 0));
    store(p, s->gates, NNT_LSTM_OUTPUT, o);
    store(p, s->hidden, 0, vec_mul(o, activated));
}

/* Each kernel works from a copy of its arguments, which no store can be taken to change. */
static void lstm(const nnt_gate_step *step)
{
    const nnt_gate_step s = *step;
    EACH_PLACE(lstm_cell, s);
    EACH_PLACE(lstm_hidden, s);
}

VEC_INLINE void lstm_back(const nnt_gate_step_grad *s, place p)
{
    fetch_next(p, s->gates, NNT_LSTM_GATES);
    fetch_next(p, s->memo, 1);
    vec i = load(p, s->gates, NNT_LSTM_INPUT);
    vec f = load(p, s->gates, NNT_LSTM_FORGET);
    vec g = load(p, s->gates, NNT_LSTM_CANDIDATE);
    vec o = load(p, s->gates, NNT_LSTM_OUTPUT);
    vec old_cell = load(p, s->memo, 0);
    vec dh = load(p, s->d_hidden, 0);
    /* It is made again, which costs less than the memory to keep it. */
    vec activated = vec_tanh(vec_fma(f, old_cell, vec_mul(i, g)));
    vec dc = vec_add(load(p, s->d_cell, 0), through_tanh(vec_mul(dh, o), activated));
    store_gate_grad(s, p, NNT_LSTM_INPUT, through_sigmoid(vec_mul(dc, g), i));
    store_gate_grad(s, p, NNT_LSTM_FORGET, through_sigmoid(vec_mul(dc, old_cell), f));
    store_gate_grad(s, p, NNT_LSTM_CANDIDATE, through_tanh(vec_mul(dc, i), g));
    store_gate_grad(s, p, NNT_LSTM_OUTPUT, through_sigmoid(vec_mul(dh, activated), o));
    store(p, s->d_cell, 0, vec_mul(dc, f));
}

static void lstm_grad(const nnt_gate_step_grad *step)
{
    const nnt_gate_step_grad s = *step;
    EACH_PLACE(lstm_back, s);
}

VEC_INLINE void gru_gates(const nnt_gate_step *s, place p)
{
    fetch_next(p, s->input, NNT_GRU_GATES);
    vec z = vec_sigmoid(gate_sum(s, p, NNT_GRU_UPDATE));
    vec r = vec_sigmoid(gate_sum(s, p, NNT_GRU_RESET));
    store(p, s->gates, NNT_GRU_UPDATE, z);
    store(p, s->gates, NNT_GRU_RESET, r);
}

VEC_INLINE void gru_hidden(const nnt_gate_step *s, place p)
{
    fetch_next(p, s->memo, 1);
    vec z = load(p, s->gates, NNT_GRU_UPDATE);
    vec r = load(p, s->gates, NNT_GRU_RESET);
    vec product = load(p, s->product, NNT_GRU_CANDIDATE);
    vec g = vec_tanh(vec_fma(r, product, load(p, s->input, NNT_GRU_CANDIDATE)));
    store(p, s->hidden, 0, vec_fma(z, vec_sub(load(p, s->hidden, 0), g), g));
    store(p, s->gates, NNT_GRU_CANDIDATE, g);
    store(p, s->memo, 0, product);
}

static void gru(const nnt_gate_step *step)
{
    const nnt_gate_step s = *step;
    EACH_PLACE(gru_gates, s);
    EACH_PLACE(gru_hidden, s);
}

VEC_INLINE void gru_back(const nnt_gate_step_grad *s, place p)
{
    fetch_next(p, s->gates, NNT_GRU_GATES);
    fetch_next(p, s->memo, 1);
    fetch_next(p, s->previous, 1);
    vec z = load(p, s->gates, NNT_GRU_UPDATE);
    vec r = load(p, s->gates, NNT_GRU_RESET);
    vec g = load(p, s->gates, NNT_GRU_CANDIDATE);
    vec dh = load(p, s->d_hidden, 0);
    vec dg = through_tanh(vec_fnma(dh, z, dh), g);
    vec dz = through_sigmoid(vec_mul(dh, vec_sub(load(p, s->previous, 0), g)), z);
    vec dr = through_sigmoid(vec_mul(dg, load(p, s->memo, 0)), r);
    store_gate_grad(s, p, NNT_GRU_UPDATE, dz);
    store_gate_grad(s, p, NNT_GRU_RESET, dr);
    store(p, s->d_input, NNT_GRU_CANDIDATE, dg);
    store(p, s->d_product, NNT_GRU_CANDIDATE, vec_mul(dg, r));
    store(p, s->d_hidden, 0, vec_mul(dh, z));
}

static void gru_grad(const nnt_gate_step_grad *step)
{
    const nnt_gate_step_grad s = *step;
    EACH_PLACE(gru_back, s);
}

const nnt_gate_kernels NNT_ISA_SYMBOL(nnt_gates) = {
    .lstm = lstm,
    .lstm_grad = lstm_grad,
    .gru = gru,
    .gru_grad = gru_grad,
};
