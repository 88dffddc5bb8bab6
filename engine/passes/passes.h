/* The passes that turn a forward graph into the list of nodes that a program runs. Each rewrites
 * the graph it is given, and leaves any failure in it. */
#pragma once

#include "engine/model/optimizer.h"
#include "engine/model/training.h"
#include "engine/ops/op.h"

/* Which part of a training step a graph is. */
typedef enum {
    NNT_WHOLE_STEP,
    NNT_UP_TO_SUMS, /* It adds to the gradient sums, and changes no other variable. */
    NNT_FROM_SUMS,  /* It only updates, from those sums. */
} nnt_step_extent;

typedef struct {
    /* With an optimizer, the graph becomes a training step. */
    const nnt_optimizer *optimizer;
    const nnt_training *training; /* NULL for the defaults. */
    nnt_step_extent extent;
    size_t input_gradients; /* The slots below this get theirs. Only for NNT_UP_TO_SUMS. */
    bool learns;            /* It is a training step, or the forward pass of one. */
    bool half_activations;
    bool split; /* The graph is one part of a batch, so gradients are summed before any update. */
    /* Leaves out everything that only saves time or memory, for tests to compare with. */
    bool plain;
    bool layers_apart; /* Leaves out the passes that merge the ops of different layers. */
    bool traced;       /* No op is merged and no variable changes, and each tensor has a probe. */
} nnt_compile_options;

/* Runs all passes in order. */
int nnt_compile(nnt_graph *graph, const nnt_compile_options *options, nnt_error *err);

/* Gives every op its inputs in the layouts it needs, converting only where they differ. */
void nnt_pass_choose_layouts(nnt_graph *graph, const nnt_compile_options *options);

/* Rounds FP16 variables where they are read, and FP16 activations between layers. It also sets the
 * nodes' `forward` and `follows_variable`. */
void nnt_pass_round_half(nnt_graph *graph, const nnt_compile_options *options);

/* Whether FP16 activations include this tensor, once that pass has run. What comes from the data
 * alone is left out, since it may hold indices or masks that rounding would ruin. */
bool nnt_tensor_is_activation(const nnt_tensor *tensor);

/* Appends the gradient of the reported loss, and sets it on each trained variable's tensor. */
void nnt_pass_differentiate(nnt_graph *graph, const nnt_compile_options *options);

/* Marks, by tensor id, what a trained variable or an input whose gradient is wanted can change.
 * Gives NULL if memory is out. */
const bool *nnt_find_dependent(nnt_graph *graph, const nnt_compile_options *options);

/* The slot that a node reads, if that is one whose gradient is wanted; otherwise NULL. */
const size_t *nnt_slot_with_gradient(const nnt_node *node, const nnt_compile_options *options);

/* Appends the optimizer's nodes. */
void nnt_pass_add_updates(nnt_graph *graph, const nnt_compile_options *options);

/* For a trace: drops all updates, and keeps the weights' gradients from being pruned. */
void nnt_pass_end_at_gradients(nnt_graph *graph, const nnt_compile_options *options);

/* For a trace: puts a probe right after each tensor that an op makes. */
void nnt_pass_add_probes(nnt_graph *graph, const nnt_compile_options *options);

/* Drops the nodes and optional outputs that no result or update depends on. */
void nnt_pass_prune(nnt_graph *graph, const nnt_compile_options *options);

/* Merges neighbours that one kernel can do in one sweep over memory. */
void nnt_pass_fuse(nnt_graph *graph, const nnt_compile_options *options);

/* Folds batch norms with fixed statistics into the convolutions before them, where that pays. */
void nnt_pass_fold_norms(nnt_graph *graph, const nnt_compile_options *options);

/* Where a relu's output is kept only for its own gradient, keeps something smaller instead. */
void nnt_pass_shrink_relu(nnt_graph *graph, const nnt_compile_options *options);

/* Keeps FP16 activations in 16 bits until the backward pass reads them. */
void nnt_pass_store_half(nnt_graph *graph, const nnt_compile_options *options);

/* Gives matrix products the sum or the optimizer step that follows them. */
void nnt_pass_fuse_products(nnt_graph *graph, const nnt_compile_options *options);

/* Moves each update as early, and each input as late, as it can go. */
void nnt_pass_schedule(nnt_graph *graph, const nnt_compile_options *options);

/* Gives each reader of a narrow variable a float32 copy. It comes last. */
void nnt_pass_widen(nnt_graph *graph, const nnt_compile_options *options);
