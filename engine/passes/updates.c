/* Takes each gradient to its variable: unscaled, summed over batches, clipped, and then given to
 * the optimizer. A stage that is not asked for adds no node, so that in plain training an update
 * depends on nothing but its own gradient. */
#include "engine/passes/passes.h"

#include <string.h>

#include "engine/ops/arithmetic.h"
#include "engine/ops/boundary.h"
#include "engine/ops/gradient.h"

typedef struct {
    const nnt_variable *variable;
    nnt_tensor *gradient;
} update;

typedef struct {
    update *items;
    size_t count;
} updates;

/* Tiles take the place of their whole, which keeps a layer's updates together. */
static int compare_updates(const void *left, const void *right)
{
    const nnt_variable *a = ((const update *)left)->variable;
    const nnt_variable *b = ((const update *)right)->variable;
    size_t a_place = (a->whole ? a->whole : a)->index;
    size_t b_place = (b->whole ? b->whole : b)->index;
    if (a_place != b_place)
        return a_place < b_place ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

static updates find_updates(nnt_graph *graph)
{
    updates all = {.items = nnt_graph_alloc(graph, graph->n_variables, sizeof *all.items)};
    for (size_t i = 0; all.items && i < graph->n_variables; i++) {
        const nnt_tensor *tensor = graph->variables[i];
        if (tensor && tensor->gradient)
            all.items[all.count++] = (update){tensor->variable, tensor->gradient};
    }
    if (all.items)
        qsort(all.items, all.count, sizeof *all.items, compare_updates);
    return all;
}

/* `sum` is NULL at first. */
static nnt_tensor *add_squares(nnt_graph *graph, nnt_tensor *sum, nnt_tensor *x)
{
    nnt_tensor *squares = NNT_EMIT(graph, &nnt_op_squared_norm, NULL, x);
    return sum ? NNT_EMIT(graph, &nnt_op_add, NULL, sum, squares) : squares;
}

/* Takes out the forward pass's updates, those of statistics. Returns the nodes as they were. */
static nnt_nodes drop_statistics(nnt_graph *graph)
{
    nnt_nodes nodes = nnt_graph_take_nodes(graph);
    for (size_t n = 0; n < nodes.count; n++) {
        if (!(nodes.items[n]->op->flags & NNT_OP_UPDATE))
            nnt_graph_keep(graph, nodes.items[n]);
    }
    return nodes;
}

/* A step that overflows is repeated, so its statistics too must wait until it is known not to.
 * `squares`, which may be NULL, is of other gradients that must be finite. */
static void unscale(nnt_graph *graph, updates all, double first_scale, nnt_tensor *squares)
{
    nnt_nodes nodes = drop_statistics(graph);
    nnt_loss_scale_attrs attrs = {first_scale, .divide = true};
    for (update *u = all.items; u < all.items + all.count; u++) {
        graph->layer = u->variable->name;
        u->gradient = NNT_EMIT(graph, &nnt_op_loss_scale, &attrs, u->gradient);
        squares = add_squares(graph, squares, u->gradient);
    }
    if (squares)
        NNT_EMIT(graph, &nnt_op_end_on_overflow, NULL, squares);
    for (size_t n = 0; n < nodes.count; n++) {
        if (nodes.items[n]->op->flags & NNT_OP_UPDATE)
            nnt_graph_keep(graph, nodes.items[n]);
    }
}

static void sum_over_batches(nnt_graph *graph, updates all)
{
    for (update *u = all.items; u < all.items + all.count; u++) {
        graph->layer = u->variable->name;
        nnt_tensor *sum = nnt_graph_variable(graph, u->variable->gradient_sum);
        NNT_EMIT(graph, &nnt_op_sum_gradient, NULL, u->gradient, sum);
        u->gradient = sum;
    }
}

/* Returns the sum of their squares if the loss is scaled, and otherwise NULL. */
static nnt_tensor *give_input_gradients(nnt_graph *graph, const nnt_compile_options *options,
                                        const nnt_training *training)
{
    nnt_loss_scale_attrs attrs = {training->loss_scale, .divide = true};
    nnt_tensor *squares = NULL;
    for (size_t n = 0, count = graph->nodes.count; n < count; n++) {
        const nnt_node *node = graph->nodes.items[n];
        const size_t *slot = nnt_slot_with_gradient(node, options);
        nnt_tensor *gradient = slot ? node->outputs[0]->gradient : NULL;
        if (!gradient)
            continue;
        graph->layer = node->layer;
        if (training->scales_loss) {
            gradient = NNT_EMIT(graph, &nnt_op_loss_scale, &attrs, gradient);
            squares = add_squares(graph, squares, gradient);
        }
        NNT_EMIT(graph, &nnt_op_input_gradient, slot, gradient);
    }
    return squares;
}

static void end_at_sums(nnt_graph *graph, updates all, const nnt_compile_options *options,
                        const nnt_training *training)
{
    drop_statistics(graph);
    nnt_tensor *squares = give_input_gradients(graph, options, training);
    if (training->scales_loss)
        unscale(graph, all, training->loss_scale, squares);
    sum_over_batches(graph, all);
}

static void start_from_sums(nnt_graph *graph, updates all)
{
    nnt_graph_take_nodes(graph);
    for (update *u = all.items; u < all.items + all.count; u++)
        u->gradient = nnt_graph_variable(graph, u->variable->gradient_sum);
}

static void gather(nnt_graph *graph, updates all, bool split, const nnt_training *training)
{
    if (training->scales_loss)
        unscale(graph, all, training->loss_scale, NULL);
    if (training->batches_per_update > 1 || split) {
        sum_over_batches(graph, all);
        nnt_graph_emit(graph, &nnt_op_end_if_partial, NULL, NULL, 0);
    }
}

/* One norm is taken over all clipped gradients, even where their limits differ. */
static void clip(nnt_graph *graph, updates all)
{
    nnt_tensor *squares = NULL;
    for (const update *u = all.items; u < all.items + all.count; u++) {
        graph->layer = u->variable->name;
        if (u->variable->clip_norm > 0)
            squares = add_squares(graph, squares, u->gradient);
    }
    for (update *u = all.items; u < all.items + all.count; u++) {
        const float *limit = &u->variable->clip_norm;
        graph->layer = u->variable->name;
        if (*limit > 0)
            u->gradient = NNT_EMIT(graph, &nnt_op_clip_by_norm, limit, u->gradient, squares);
    }
}

/* The updates from `first` on whose variables have the same "layer:" before their names. */
static updates layer_at(updates all, size_t first)
{
    updates layer = {all.items + first, 1};
    const char *name = layer.items->variable->name;
    size_t prefix_bytes = strcspn(name, ":") + 1;
    while (first + layer.count < all.count &&
           strncmp(layer.items[layer.count].variable->name, name, prefix_bytes) == 0)
        layer.count++;
    return layer;
}

static void gate_by_size(nnt_graph *graph, updates layer, double threshold)
{
    nnt_tensor *gradients = NULL;
    nnt_tensor *weights = NULL;
    for (const update *u = layer.items; u < layer.items + layer.count; u++) {
        graph->layer = u->variable->name;
        gradients = add_squares(graph, gradients, u->gradient);
        weights = add_squares(graph, weights, nnt_graph_variable(graph, u->variable));
    }
    NNT_EMIT(graph, &nnt_op_hold_if_small, &threshold, gradients, weights);
}

static void optimize(nnt_graph *graph, updates layer, const nnt_optimizer *optimizer)
{
    for (const update *u = layer.items; u < layer.items + layer.count; u++) {
        graph->layer = u->variable->name;
        optimizer->def->emit_update(graph, optimizer, u->variable, u->gradient);
    }
}

void nnt_pass_add_updates(nnt_graph *graph, const nnt_compile_options *options)
{
    static const nnt_training defaults;
    const nnt_training *training = options->training ? options->training : &defaults;
    updates all = find_updates(graph);
    if (options->extent == NNT_UP_TO_SUMS) {
        end_at_sums(graph, all, options, training);
        return;
    }
    if (options->extent == NNT_FROM_SUMS)
        start_from_sums(graph, all);
    else if (all.count)
        gather(graph, all, options->split, training);
    clip(graph, all);
    for (size_t first = 0; first < all.count;) {
        updates layer = layer_at(all, first);
        if (training->fine_tuning_threshold > 0)
            gate_by_size(graph, layer, training->fine_tuning_threshold);
        optimize(graph, layer, options->optimizer);
        first += layer.count;
    }
}
