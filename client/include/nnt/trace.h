/* One batch, shown op by op. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_TRACE_H
#define NNT_TRACE_H

#include <nnt/client.h>
#include <nnt/profile.h>
#include <nnt/tensor.h>

NNT_BEGIN_C

/* One output of one op. Later versions may add members at the end. */
typedef struct nnt_trace_op {
    uint64_t index;   /* In the order of execution, counting those that a filter hides. */
    const char *name; /* Such as "fc1/matmul" or "fc1/backward/matmul_2". */
    const char *layer;
    const char *op;          /* For people: ops and their names change between versions. */
    nnt_profile_phase phase; /* Input, forward or backward. */
    bool layer_output;       /* It is what its layer gives to the next. */
    const char **inputs;     /* The names of the ops and the weights that it reads. */
    size_t n_inputs;
    const char **gradient_of; /* The ops and weights whose whole gradient it is. */
    size_t n_gradient_of;

    nnt_dtype dtype;
    nnt_shape shape;
    size_t strides[NNT_MAX_RANK]; /* Of each axis in the engine's memory, in elements. */
    const double *values;         /* The first ones, in row-major order whatever the strides. */
    size_t n_values;

    /* These five are of the finite values, and NaN if there are none. */
    double min;
    double max;
    double mean;
    double rms;
    double deviation; /* Of the population. */
    uint64_t nans;
    uint64_t infinities;

    const char *file; /* The path of its dump, which is complete; or empty. */
} nnt_trace_op;

/* `op` lasts until this returns. Return 0 to go on; anything else fails with -ECANCELED. */
typedef int (*nnt_trace_callback)(void *context, const nnt_trace_op *op);

/* Runs the first batch of some data through the current weights, which it leaves as they are, and
 * calls back as each op has run. `callback` may be NULL. Takes the options of nnt_eval(), and:
 *   backward=true   run as a training step does, with dropout, and go on to the gradients
 *   filter=PATTERN  only the ops whose layer, op or name matches this shell pattern, or else those
 *                   whose name contains it. Fails with -ENOENT if there are none
 *   values=N        how many of the first values to give (8), up to 10000
 *   dump=FOLDER     write each tensor there as .npy; the folder is made if it is missing */
int nnt_trace(nnt_client *client, const char *model, nnt_options options,
              nnt_trace_callback callback, void *context, nnt_error *err);

NNT_END_C

#endif
