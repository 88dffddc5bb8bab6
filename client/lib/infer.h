/* What the files of inference share. */
#pragma once

#include "client/lib/client.h"

typedef struct {
    nnt_shape shape; /* Its first axis counts the samples so far. */
    char *data;
    size_t size_bytes;
    size_t capacity;
} nnt_joined_output;

/* What the replies say besides the outputs. */
typedef struct {
    uint64_t checkpoint; /* That gave the outputs. */
    uint64_t model_ns;   /* How long the model itself took. */
    bool logits;         /* The first output holds logits. */
} nnt_infer_facts;

/* One call: its request, whose tensors point at the caller's, and what has come back so far. */
typedef struct {
    Nnt__Pb__Infer body;
    const nnt_tensor *inputs;
    size_t input_bytes;

    size_t n_outputs;
    nnt_joined_output *outputs;
    nnt_infer_facts facts;
    nnt_region region;
} nnt_infer_work;

/* Adds a reply's samples to the outputs. `shared` is the memory that went with the request, or
 * NULL. Fails with -ESTALE rather than join the outputs of two checkpoints. */
int nnt_infer_join(nnt_infer_work *work, const Nnt__Pb__Tensors *parts, const nnt_shared *shared,
                   nnt_error *err);
void nnt_infer_forget_outputs(nnt_infer_work *work);

/* One request, with large tensors in shared memory. Fails with -EBADF if that cannot be had or
 * does not reach the daemon, and with -EBUSY if the user has too many such requests. */
int nnt_infer_by_shared(nnt_client *client, nnt_infer_work *work, nnt_error *err);

/* As many requests as it takes for each to be a small frame. */
int nnt_infer_by_frames(nnt_client *client, nnt_infer_work *work, nnt_error *err);

/* nnt_infer_with(), which also gives the facts. */
int nnt_infer_reporting(nnt_client *client, const char *model, nnt_options options,
                        const nnt_tensor *inputs, size_t n_inputs, nnt_tensor *outputs,
                        size_t n_outputs, nnt_infer_facts *facts, nnt_error *err);
