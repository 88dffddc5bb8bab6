/* Adds the product of an adapter's factors to its weight, a row at a time. */
#include "engine/runtime/merge.h"

/* A factor as a matrix with the rank along one axis, and an axis of the weight along the other. */
typedef struct {
    float *values;
    size_t length; /* Along the weight's axis. */
    size_t stride;
    size_t rank_stride;
} factor;

static factor read_factor(nnt_arena *arena, const nnt_variable *variable, size_t rank,
                          bool rank_first, nnt_region *region)
{
    size_t count = nnt_shape_count(&variable->type.shape);
    size_t length = count / rank;
    float *values = nnt_region_alloc(region, count, sizeof *values);
    if (values)
        nnt_arena_read(arena, variable, 0, count, values);
    return rank_first ? (factor){values, length, 1, length} : (factor){values, length, rank, 1};
}

static int merge(nnt_arena *arena, const nnt_adapter *adapter, nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    size_t rank = adapter->a->type.shape.dims[adapter->of_layer ? 1 : 0];
    factor a = read_factor(arena, adapter->a, rank, !adapter->of_layer, &region);
    factor b = read_factor(arena, adapter->b, rank, adapter->of_layer, &region);
    factor rows = adapter->order == NNT_INPUTS_FIRST ? a : b;
    factor columns = adapter->order == NNT_INPUTS_FIRST ? b : a;
    float *row = nnt_region_alloc(&region, columns.length, sizeof *row);
    if (!a.values || !b.values || !row)
        return nnt_fail_memory(err);

    for (size_t i = 0; i < rows.length; i++) {
        nnt_arena_read(arena, adapter->weight, i * columns.length, columns.length, row);
        for (size_t k = 0; k < rank; k++) {
            float share = adapter->scale * rows.values[i * rows.stride + k * rows.rank_stride];
            const float *along = columns.values + k * columns.rank_stride;
            for (size_t j = 0; j < columns.length; j++)
                row[j] += share * along[j * columns.stride];
        }
        nnt_arena_write(arena, adapter->weight, i * columns.length, columns.length, row);
    }
    return 0;
}

int nnt_session_merge_adapters(nnt_session *session, nnt_merge_scope scope, nnt_error *err)
{
    nnt_arena *arena = nnt_session_machine(session)->arena;
    nnt_adapter *adapter = nnt_session_model(session)->training.tuning.adapters;
    for (; adapter; adapter = adapter->next) {
        if (adapter->merged || (adapter->of_layer && scope != NNT_MERGE_ALL_ADAPTERS))
            continue;
        NNT_TRY(merge(arena, adapter, err));
        adapter->merged = true;
    }
    return nnt_arena_flush(arena, err);
}
