/* Draws initial values by their row-major index, so that layouts do not change them. */
#include "engine/runtime/initialize.h"

#include <math.h>

#include "base/checked.h"
#include "engine/graph/random.h"

enum {
    BLOCK_ELEMENTS = 2048
};

/* The spread is sqrt(gain / fan): a deviation if normal, and a bound if uniform. */
static const struct {
    double gain;
    bool normal;
    bool both_fans;
    float constant; /* If the gain is 0. */
} rules[] = {
    [NNT_INIT_ZEROS] = {.constant = 0},
    [NNT_INIT_ONES] = {.constant = 1},
    [NNT_INIT_NONE] = {.constant = 0},
    [NNT_INIT_LECUN_NORMAL] = {1, .normal = true},
    [NNT_INIT_LECUN_UNIFORM] = {1, .normal = false},
    [NNT_INIT_XAVIER_NORMAL] = {2, .normal = true, .both_fans = true},
    [NNT_INIT_XAVIER_UNIFORM] = {6, .both_fans = true},
    [NNT_INIT_HE_NORMAL] = {2, .normal = true},
    [NNT_INIT_HE_UNIFORM] = {6, .normal = false},
};

/* NNTrainer sees every weight as four axes, and tells vectors and matrices by leading ones. */
static double fan_of(const nnt_shape *shape, bool both)
{
    size_t dims[NNT_MAX_RANK + 4] = {1, 1, 1, 1};
    for (size_t axis = 0; axis < shape->rank; axis++)
        dims[4 + axis] = shape->dims[axis];
    const size_t *d = dims + shape->rank;

    size_t in = d[1] * d[2] * d[3];
    size_t out = d[0] * d[2] * d[3];
    if (d[0] * d[1] == 1) {
        in = d[2] == 1 ? d[3] : d[2];
        out = d[3];
    }
    return (double)(both ? in + out : in);
}

typedef struct {
    const nnt_machine *machine;
    const nnt_variable *variable;
    uint64_t key;
    float spread;
} drawing;

static void draw_block(void *context, size_t block, size_t thread)
{
    (void)thread;
    const drawing *d = context;
    const nnt_span_kernels *span = d->machine->kernels->span;
    nnt_initializer kind = d->variable->initializer;
    size_t first = block * BLOCK_ELEMENTS;
    size_t count = nnt_min(BLOCK_ELEMENTS, nnt_shape_count(&d->variable->type.shape) - first);

    float values[BLOCK_ELEMENTS];
    span->uniform(count, d->key, (uint32_t)first, values);
    if (rules[kind].normal) {
        /* Box and Muller's transform. */
        float turns[BLOCK_ELEMENTS];
        span->uniform(count, nnt_random_mix(d->key, 0), (uint32_t)first, turns);
        for (size_t i = 0; i < count; i++)
            values[i] = d->spread * sqrtf(-2 * logf(1 - values[i])) * cosf(6.2831853F * turns[i]);
    } else {
        for (size_t i = 0; i < count; i++)
            values[i] = rules[kind].constant + d->spread * (2 * values[i] - 1);
    }
    nnt_arena_write(d->machine->arena, d->variable, first, count, values);
}

void nnt_initialize(const nnt_machine *machine, const nnt_variable *variable, uint64_t seed)
{
    const nnt_shape *shape = &variable->type.shape;
    double fan = fan_of(shape, rules[variable->initializer].both_fans);
    drawing d = {
        .machine = machine,
        .variable = variable,
        .key = nnt_random_mix_name(seed, variable->name),
        .spread = (float)sqrt(rules[variable->initializer].gain / fan),
    };
    nnt_pool_run(machine->pool, nnt_div_up(nnt_shape_count(shape), BLOCK_ELEMENTS), draw_block, &d);
}
