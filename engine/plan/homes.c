/* Divides variables between the arena and the swap file. */
#include "engine/plan/homes.h"

#include "base/checked.h"
#include "engine/ops/form.h"
#include "engine/plan/place.h"

/* Below this, a transfer is all latency. */
enum {
    SMALL_BYTES = 16 << 10
};

/* In the order of what a resident byte saves in each step. */
typedef enum {
    SMALL,
    GRADIENT_SUM, /* A read and a write for each part of the batch. */
    TRAINED,      /* Two reads and a write. */
    CHANGING,     /* A read and a write. */
    FROZEN,       /* Only reads. */
    N_RANKS,
} rank;

static rank rank_of(const nnt_variable *variable)
{
    if (nnt_variable_bytes(variable) < SMALL_BYTES)
        return SMALL;
    if (variable->role == NNT_GRADIENT_SUM)
        return GRADIENT_SUM;
    if (variable->role != NNT_WEIGHT)
        return CHANGING;
    return variable->trained ? TRAINED : FROZEN;
}

bool nnt_variable_is_streamable(const nnt_variable *variable)
{
    return rank_of(variable->whole ? variable->whole : variable) == FROZEN;
}

static bool is_needed(const nnt_variable *variable, nnt_needed needed)
{
    if (variable->role == NNT_GRADIENT_SUM)
        return needed.gradient_sums;
    return !variable->n_tiles && (variable->role != NNT_OPTIMIZER_STATE || needed.optimizer_state);
}

static void settle(nnt_homes *homes, const nnt_variable *variable, uint64_t quota_bytes)
{
    size_t size_bytes = nnt_round_up(nnt_variable_bytes(variable), NNT_ALIGNMENT_BYTES);
    bool resident = rank_of(variable) == SMALL || homes->resident_bytes + size_bytes <= quota_bytes;
    if (!resident || variable->form != NNT_FORM_FP32) {
        size_t wide_bytes = nnt_round_up(nnt_type_bytes(&variable->type), NNT_PAGE_BYTES);
        homes->staging_bytes = nnt_max(homes->staging_bytes, wide_bytes);
    }
    if (resident) {
        homes->of[variable->index] = (nnt_home){NNT_HOME_RESIDENT, homes->resident_bytes};
        homes->resident_bytes += size_bytes;
        return;
    }
    size_bytes = nnt_round_up(size_bytes, NNT_PAGE_BYTES);
    homes->of[variable->index] = (nnt_home){NNT_HOME_SWAPPED, homes->swapped_bytes};
    homes->swapped_bytes += size_bytes;
    homes->largest_swapped_bytes = nnt_max(homes->largest_swapped_bytes, size_bytes);
}

nnt_homes *nnt_homes_choose(const nnt_variables *variables, nnt_needed needed, uint64_t quota_bytes)
{
    size_t count = variables->count + variables->n_parts;
    nnt_homes *homes = nnt_calloc(1, sizeof *homes + count * sizeof homes->of[0]);
    if (!homes)
        return NULL;
    for (rank r = 0; r < N_RANKS; r++) {
        for (size_t i = 0; i < count; i++) {
            if (is_needed(variables->items[i], needed) && rank_of(variables->items[i]) == r)
                settle(homes, variables->items[i], quota_bytes);
        }
    }
    homes->resident_bytes += -homes->resident_bytes % NNT_PAGE_BYTES;
    return homes;
}
