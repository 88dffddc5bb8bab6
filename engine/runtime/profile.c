/* Finds each run's tallies when its program is made, so that a step only adds to them. */
#include "engine/runtime/profile.h"

#include <search.h>
#include <string.h>

#include "base/clock.h"
#include "engine/ops/boundary.h"

/* A variable is named "layer:variable". */
static size_t layer_length(const char *name)
{
    return strcspn(name, ":");
}

static int compare_tallies(const void *left, const void *right)
{
    const nnt_tally *a = left;
    const nnt_tally *b = right;
    size_t a_length = layer_length(a->layer);
    size_t b_length = layer_length(b->layer);
    if (a->phase != b->phase)
        return a->phase < b->phase ? -1 : 1;
    if (a_length != b_length)
        return a_length < b_length ? -1 : 1;
    int order = memcmp(a->layer, b->layer, a_length);
    return order ? order : strcmp(a->op, b->op);
}

void nnt_profile_clear(nnt_profile *profile)
{
    nnt_tree_free(profile->index);
    nnt_region_clear(&profile->region);
    *profile = (nnt_profile){0};
}

nnt_tally *nnt_profile_tally(nnt_profile *profile, const char *layer, const char *op,
                             nnt_phase phase)
{
    nnt_tally key = {.layer = layer, .op = op, .phase = phase};
    nnt_tally **found = tfind(&key, &profile->index, compare_tallies);
    if (found)
        return *found;

    key.layer = nnt_region_format(&profile->region, "%.*s", (int)layer_length(layer), layer);
    key.op = nnt_region_format(&profile->region, "%s", op);
    nnt_tally *tally = nnt_region_copy(&profile->region, &key, sizeof key);
    if (!key.layer || !key.op || !tally || !tsearch(tally, &profile->index, compare_tallies))
        return NULL;
    *(profile->last ? &profile->last->next : &profile->first) = tally;
    profile->last = tally;
    profile->count++;
    return tally;
}

static nnt_phase phase_of(const nnt_run *run)
{
    const nnt_node *node = run->node;
    if (node->op == &nnt_op_input)
        return NNT_PHASE_INPUT;
    if (run->repeated)
        return NNT_PHASE_RECOMPUTE;
    if (node->forward)
        return NNT_PHASE_FORWARD;
    bool is_for_variable = node->layer[layer_length(node->layer)] != '\0';
    bool updates = is_for_variable || (node->op->flags & NNT_OP_UPDATE);
    return updates ? NNT_PHASE_UPDATE : NNT_PHASE_BACKWARD;
}

/* The least that it can move: each operand once, and twice if it is changed. */
static uint64_t moved_bytes(const nnt_node *node)
{
    uint64_t total = 0;
    for (size_t i = 0; i < node->n_inputs + node->n_outputs; i++) {
        const nnt_tensor *operand = nnt_node_operand(node, i);
        if (!operand)
            continue;
        bool is_changed = i < node->n_inputs && operand->variable && nnt_node_writes(node, i);
        total += nnt_type_bytes(&operand->type) * (is_changed ? 2 : 1);
    }
    return total;
}

int nnt_profile_meter(nnt_profile *profile, const nnt_run *run, nnt_meter *out, nnt_error *err)
{
    const nnt_node *node = run->node;
    nnt_tally *work = nnt_profile_tally(profile, node->layer, node->op->name, phase_of(run));
    nnt_tally *wait = nnt_profile_tally(profile, node->layer, "wait", NNT_PHASE_SWAP);
    if (!work || !wait)
        return nnt_fail_memory(err);
    *out = (nnt_meter){work, wait, node->op->flops ? node->op->flops(node) : 0, moved_bytes(node)};
    return 0;
}

void nnt_meter_count_work(const nnt_meter *meter, double started)
{
    meter->work->seconds += nnt_clock_seconds() - started;
    meter->work->calls++;
    meter->work->flops += meter->flops;
    meter->work->moved_bytes += meter->moved_bytes;
}

void nnt_meter_count_wait(const nnt_meter *meter, double started)
{
    meter->wait->seconds += nnt_clock_seconds() - started;
    meter->wait->calls++;
}
