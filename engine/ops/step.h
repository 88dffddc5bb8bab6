/* What one run of a program is given, and what it gives back. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/error.h"

/* Where samples come from. Slots number a model's inputs, then its labels. */
typedef struct nnt_source nnt_source;

struct nnt_source {
    /* Writes one slot of one sample, row-major. Pool threads call it side by side, each with its
     * own `thread`, and it must not allocate. */
    int (*read)(const nnt_source *source, size_t slot, uint64_t position, size_t thread, float *out,
                nnt_error *err);
};

/* A batch's place in an update that has several. All zeros make it the only one. */
typedef struct {
    uint64_t index;
    double share; /* Of the update's samples. */
    bool more_follow;
} nnt_update_part;

/* What the gates so far have decided about the nodes to come. */
typedef enum {
    NNT_FLOW_RUNNING,
    NNT_FLOW_HOLDING,    /* Updates are skipped. */
    NNT_FLOW_ENDED,      /* Nothing more runs. */
    NNT_FLOW_OVERFLOWED, /* The same, and no variable has changed: lower the scale and repeat. */
} nnt_flow;

typedef struct {
    const nnt_source *source;
    uint64_t position;   /* Of the first sample to read: the part's, if the batch is split. */
    size_t first_sample; /* If the batch is split: how many of its samples came before this part. */
    size_t samples;      /* If the batch is split: how many this part has. */
    size_t batch;        /* If the batch is split: how many all its parts have. */
    uint64_t seed;       /* With `iteration`, it decides every random number. */
    uint64_t iteration;  /* Updates made before this one. */
    double learning_rate;
    double loss_scale; /* 0 for the model's first. */
    nnt_update_part part;
    float *const *outputs;         /* For inference: room for each output's batch. */
    float *const *input_gradients; /* The same for each input, and for all parts together. */
    struct nnt_class_tally *tally; /* If set, it counts the first output's predictions. */

    /* Of the whole batch's labels for the first output. The first part finds it for the rest. */
    double label_weight;

    double loss;      /* The batch's mean. */
    uint64_t correct; /* Samples classified correctly, or labels if they are for logits. */
    uint64_t labels;  /* For logits: those that are not ignored. */
    nnt_flow flow;

    atomic_bool failed;
    nnt_error failure;
} nnt_step;

/* For something that a part of a batch has `count` of, evenly over its samples: how many the parts
 * before it had. Random numbers count from there, so no cut of the batch changes them. */
static inline size_t nnt_step_preceding(const nnt_step *step, size_t count)
{
    return step->first_sample ? count / step->samples * step->first_sample : 0;
}

/* Ends the step after the current op. Any thread may call it; the first error is kept. */
static inline void nnt_step_fail(nnt_step *step, const nnt_error *err)
{
    if (!atomic_exchange(&step->failed, true))
        step->failure = *err;
}
