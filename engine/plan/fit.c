/* Tries part sizes from the whole batch down, each with a few shares of resident variables. */
#include "engine/plan/fit.h"

#include <string.h>

#include "base/checked.h"
#include "engine/ops/conv.h"
#include "engine/passes/lower.h"
#include "engine/passes/passes.h"
#include "engine/passes/prefix.h"

/* A short last batch may choose kernels that want more scratch than a full one. */
enum {
    SLACK_BYTES_PER_THREAD = 256 << 10
};

/* OpenBLAS takes no product smaller than this. */
#define LARGE_PRODUCT_FLOPS (2.0 * 256 * 256 * 256)

static nnt_step_extent extent_of(nnt_mode mode)
{
    if (nnt_mode_only_sums(mode))
        return NNT_UP_TO_SUMS;
    return mode == NNT_MODE_UPDATE ? NNT_FROM_SUMS : NNT_WHOLE_STEP;
}

static bool has_gradients(nnt_mode mode)
{
    return mode & NNT_TRACES ? mode & NNT_LEARNS : mode & (NNT_FINDS_GRADIENTS | NNT_UPDATES);
}

int nnt_compile_model(const nnt_model *model, nnt_mode mode, size_t samples, bool split, bool plain,
                      nnt_graph **out, nnt_error *err)
{
    nnt_compile_options options = {
        .optimizer = has_gradients(mode) ? &model->optimizer : NULL,
        .training = &model->training,
        .extent = extent_of(mode),
        .input_gradients = mode & NNT_GIVES_INPUT_GRADIENTS ? model->n_inputs : 0,
        .learns = mode & NNT_LEARNS,
        .half_activations = model->precision.half_activations,
        .split = split,
        .plain = plain,
        .layers_apart = mode & NNT_KEEPS_LAYERS_APART,
        .traced = mode & NNT_TRACES,
    };
    NNT_AUTO(nnt_graph) graph = NULL;
    NNT_TRY(nnt_lower(model, mode, samples, &graph, err));
    NNT_TRY(nnt_prefix_cut(graph, model, mode, err));
    NNT_TRY(nnt_compile(graph, &options, err));
    *out = NNT_MOVE(graph);
    return 0;
}

static int agenda_within(const nnt_graph *graph, const nnt_plan *plan, const nnt_room *room,
                         nnt_agenda **out, nnt_error *err)
{
    if (room->homes->swapped_bytes == 0 && plan->size_bytes <= room->workspace_bytes)
        return nnt_agenda_from_plan(graph, plan, out, err);
    return nnt_squeeze(graph, room, out, err);
}

int nnt_agenda_for_room(nnt_graph *graph, const nnt_room *room, bool plain, nnt_plan *plan,
                        nnt_agenda **out, nnt_error *err)
{
    NNT_TRY(nnt_plan_make(graph, &room->target, plain, plan, err));
    return agenda_within(graph, plan, room, out, err);
}

/* One part size being tried. */
typedef struct {
    nnt_fit *fit;
    size_t part;
    nnt_graph *graph; /* NULL for a job that runs nothing. */
    nnt_plan plan;
    /* If the graph only sums gradients: the update, which must fit the same workspace. */
    const nnt_graph *update;
    size_t update_bytes;
} attempt;

static size_t slack_bytes(const nnt_fit *fit)
{
    const nnt_fit_request *request = &fit->request;
    return request->batch && !request->homes ? SLACK_BYTES_PER_THREAD * request->target.threads : 0;
}

static nnt_homes *homes_for(const attempt *a, uint64_t quota_bytes)
{
    const nnt_fit_request *request = &a->fit->request;
    const nnt_variables *variables = &request->model->variables;
    if (request->homes) {
        size_t size_bytes =
            sizeof(nnt_homes) + (variables->count + variables->n_parts) * sizeof(nnt_home);
        nnt_homes *copy = nnt_malloc(size_bytes);
        return copy ? memcpy(copy, request->homes, size_bytes) : NULL;
    }
    bool trains = request->batch && (request->mode & NNT_FINDS_GRADIENTS);
    bool sums = a->part < request->batch || nnt_mode_only_sums(request->mode);
    nnt_needed needed = {trains || !request->batch, trains && sums};
    return nnt_homes_choose(variables, needed, request->model->fsu ? 0 : quota_bytes);
}

static int find_least(const attempt *a, const nnt_homes *homes, size_t *workspace_bytes,
                      nnt_error *err)
{
    nnt_room room = {a->fit->request.target, .homes = homes};
    *workspace_bytes = homes->staging_bytes;
    size_t update_bytes = 0;
    if (a->graph)
        NNT_TRY(nnt_squeeze_least(a->graph, &room, workspace_bytes, err));
    if (a->update)
        NNT_TRY(nnt_squeeze_least(a->update, &room, &update_bytes, err));
    *workspace_bytes = nnt_max(*workspace_bytes, update_bytes);
    return 0;
}

/* The least arena has nothing resident that could be swapped. */
static int note_least(const attempt *a, nnt_error *err)
{
    NNT_AUTO_FREE nnt_homes *homes = homes_for(a, 0);
    if (!homes)
        return nnt_fail_memory(err);
    size_t workspace_bytes;
    NNT_TRY(find_least(a, homes, &workspace_bytes, err));
    uint64_t least_bytes = homes->resident_bytes + workspace_bytes + slack_bytes(a->fit);
    if (least_bytes < a->fit->least_bytes)
        a->fit->least_bytes = least_bytes;
    return 0;
}

/* Sets the least arena for these homes, and takes them as the choice if they fit and are best. */
static int try_homes(const attempt *a, uint64_t quota_bytes, uint64_t *least_bytes, nnt_error *err)
{
    nnt_fit *fit = a->fit;
    const nnt_fit_request *request = &fit->request;
    NNT_AUTO_FREE nnt_homes *homes = homes_for(a, quota_bytes);
    if (!homes)
        return nnt_fail_memory(err);
    nnt_room room = {request->target, homes, .lookahead = request->model->fsu_lookahead};
    size_t least_workspace;
    NNT_TRY(find_least(a, homes, &least_workspace, err));
    size_t slack = slack_bytes(fit);
    *least_bytes = homes->resident_bytes + least_workspace + slack;
    if (*least_bytes > request->arena_bytes)
        return 0;

    /* Beyond room for every activation and for reading ahead, more would only be wasted. */
    uint64_t useful =
        nnt_max(nnt_max(a->plan.size_bytes, a->update_bytes), least_workspace) + slack;
    if (homes->swapped_bytes && a->graph)
        useful += least_workspace + 4 * homes->largest_swapped_bytes;
    uint64_t left = request->arena_bytes - homes->resident_bytes;
    room.workspace_bytes = left < useful ? left : useful;
    nnt_step_cost cost = {.cost = (double)homes->swapped_bytes};
    if (a->graph) {
        NNT_AUTO(nnt_agenda) agenda = NULL;
        NNT_TRY(agenda_within(a->graph, &a->plan, &room, &agenda, err));
        cost = nnt_cost_of_step(agenda, nnt_div_up(request->batch, a->part), room.target.threads);
    }
    if (fit->homes && cost.cost >= fit->cost.cost)
        return 0;
    free(fit->homes);
    fit->homes = NNT_MOVE(homes);
    fit->part = a->part;
    fit->workspace_bytes = room.workspace_bytes;
    fit->cost = cost;
    return 0;
}

/* Sets `*roomy` if this part size needs neither recomputing nor swap. */
static int try_part(const attempt *a, bool *roomy, nnt_error *err)
{
    const nnt_fit_request *request = &a->fit->request;
    NNT_AUTO_FREE nnt_homes *resident = homes_for(a, NNT_NO_LIMIT);
    if (!resident)
        return nnt_fail_memory(err);
    *roomy = resident->resident_bytes + a->plan.size_bytes <= request->arena_bytes;

    uint64_t least_bytes;
    NNT_TRY(try_homes(a, NNT_NO_LIMIT, &least_bytes, err));
    if (request->homes || request->model->fsu || (*roomy && a->fit->homes))
        return 0;
    NNT_TRY(try_homes(a, 0, &least_bytes, err));
    if (least_bytes >= request->arena_bytes)
        return 0;
    uint64_t spare = request->arena_bytes - least_bytes;
    for (uint64_t quarters = a->part < request->batch ? 3 : 1; quarters <= 4; quarters++)
        NNT_TRY(try_homes(a, spare / 4 * quarters, &least_bytes, err));
    return 0;
}

/* An overflow starts the batch again, which would count its first parts twice in a longer sum. */
static bool is_splittable(const nnt_fit_request *request, const nnt_graph *graph)
{
    const nnt_training *training = &request->model->training;
    bool longer_sum = nnt_mode_only_sums(request->mode) ||
                      (request->mode == NNT_MODE_TRAIN && training->batches_per_update > 1);
    bool splittable = !graph->whole_batch && (!longer_sum || !training->scales_loss);
    for (size_t n = 0; n < graph->nodes.count; n++)
        splittable &= !(graph->nodes.items[n]->op->flags & NNT_OP_MIXES_SAMPLES);
    return splittable;
}

static bool is_convolution(const nnt_node *node)
{
    return node->op == &nnt_op_conv || node->op == &nnt_op_conv_grad_input ||
           node->op == &nnt_op_conv_grad_filter;
}

static int measure_unlimited(const attempt *a, nnt_error *err)
{
    nnt_fit *fit = a->fit;
    NNT_AUTO_FREE nnt_homes *homes = homes_for(a, NNT_NO_LIMIT);
    if (!homes)
        return nnt_fail_memory(err);
    fit->unlimited_bytes =
        homes->resident_bytes + homes->swapped_bytes + a->plan.size_bytes + slack_bytes(fit);
    if (!a->graph)
        return 0;
    NNT_AUTO(nnt_agenda) agenda = NULL;
    NNT_TRY(nnt_agenda_from_plan(a->graph, &a->plan, &agenda, err));
    fit->unlimited_seconds = nnt_cost_of_step(agenda, 1, fit->request.target.threads).seconds;
    fit->graph_bytes = nnt_region_bytes(&a->graph->region);
    fit->n_nodes = a->graph->nodes.count;
    for (size_t n = 0; n < fit->n_nodes; n++) {
        const nnt_node *node = a->graph->nodes.items[n];
        fit->large_products |= node->op->flops && node->op->flops(node) >= LARGE_PRODUCT_FLOPS &&
                               !is_convolution(node);
    }
    return nnt_agenda_live_peak(agenda, &fit->unlimited_live_bytes, &fit->unlimited_scratch_bytes,
                                err);
}

/* Once a part size is roomy, smaller ones are looked at only for their least arena. */
static int search(nnt_fit *fit, nnt_error *err)
{
    const nnt_fit_request *request = &fit->request;
    NNT_AUTO(nnt_graph) update = NULL;
    nnt_plan update_plan = {0};
    if (nnt_mode_only_sums(request->mode) && !request->homes) {
        NNT_TRY(nnt_compile_model(request->model, NNT_MODE_UPDATE, 1, false, request->plain,
                                  &update, err));
        NNT_TRY(nnt_plan_make(update, &request->target, request->plain, &update_plan, err));
    }
    bool roomy = false;
    for (size_t part = request->batch;;) {
        NNT_AUTO(nnt_graph) graph = NULL;
        NNT_TRY(nnt_compile_model(request->model, request->mode, part, part < request->batch,
                                  request->plain, &graph, err));
        attempt a = {fit, part, graph, {0}, update, update_plan.size_bytes};
        NNT_TRY(nnt_plan_make(graph, &request->target, request->plain, &a.plan, err));
        if (part == request->batch)
            NNT_TRY(measure_unlimited(&a, err));

        bool last = part == 1 || part == request->part || !is_splittable(request, graph);
        if (!roomy && (!request->part || request->part == part))
            NNT_TRY(try_part(&a, &roomy, err));
        /* A run that must keep its split can do with no less than that split needs. */
        if (request->part ? part == request->part : last || part == request->batch)
            NNT_TRY(note_least(&a, err));
        if (last)
            return 0;
        part = roomy && fit->homes ? 1 : nnt_div_up(part, 2);
        roomy &= fit->homes != NULL;
    }
}

int nnt_fit_new(const nnt_fit_request *request, nnt_fit **out, nnt_error *err)
{
    NNT_AUTO(nnt_fit) fit = nnt_calloc(1, sizeof *fit);
    if (!fit)
        return nnt_fail_memory(err);
    fit->request = *request;
    fit->least_bytes = NNT_NO_LIMIT;
    if (request->batch) {
        NNT_TRY(search(fit, err));
    } else {
        attempt a = {.fit = fit};
        bool roomy;
        NNT_TRY(measure_unlimited(&a, err));
        NNT_TRY(try_part(&a, &roomy, err));
        NNT_TRY(note_least(&a, err));
    }
    *out = NNT_MOVE(fit);
    return 0;
}

void nnt_fit_free(nnt_fit *fit)
{
    if (fit)
        free(fit->homes);
    free(fit);
}
