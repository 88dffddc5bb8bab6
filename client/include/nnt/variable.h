/* Weights and optimizer state, by name. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_VARIABLE_H
#define NNT_VARIABLE_H

#include <nnt/checkpoint.h>
#include <nnt/tensor.h>

NNT_BEGIN_C

typedef struct nnt_variable_info {
    /* "fc1:weight" for a weight or a moving statistic, and "fc1:weight:m" for optimizer state. */
    const char *name;
    nnt_shape shape;
    bool is_optimizer_state;
} nnt_variable_info;

typedef struct nnt_variable_list {
    size_t count;
    nnt_variable_info **items;
    uint64_t checkpoint; /* Whose they are. */
    uint64_t iteration;  /* Updates that the optimizer has made. */
} nnt_variable_list;

/* Lists those of the current checkpoint or, with the option checkpoint=ID, of another. A model has
 * optimizer state once it has been trained, or given some. */
int nnt_list_variables(nnt_client *client, const char *model, nnt_options options,
                       nnt_variable_list **variables, nnt_error *err);

/* Reads one as float32; release it with nnt_tensor_clear(). It takes the same option, with which
 * several reads are sure to come from one checkpoint. */
int nnt_variable_read(nnt_client *client, const char *model, const char *name, nnt_options options,
                      nnt_tensor *values, nnt_error *err);

/* Makes a checkpoint that is the current one but for these variables, and makes it current: all of
 * them change, or none. Each tensor is finite float32 with a scale of 0 or 1, and has its
 * variable's shape but for axes of length 1. Fails with -EAGAIN if the model changes meanwhile.
 *
 * A run uses optimizer state if it has continue_train=true. The option iteration=N sets the count
 * of updates, on which Adam's bias correction and the learning-rate schedule depend. */
int nnt_variables_write(nnt_client *client, const char *model, const char *const *names,
                        const nnt_tensor *values, size_t count, nnt_options options,
                        nnt_checkpoint_info **checkpoint, nnt_error *err);

NNT_END_C

#endif
