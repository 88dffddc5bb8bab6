/* Adds the variables that only programs see: the tiles of large weights, and the sums that a split
 * batch needs. Tiles do not depend on the budget, so a budget never changes their arithmetic. */
#include "engine/model/model.h"

#include "base/checked.h"

enum {
    TILE_BYTES = 2 << 20,
    TILE_ROW_MULTIPLE = 16,
};

static int cut_into_tiles(nnt_variables *variables, const nnt_variable *known, size_t tile_rows,
                          nnt_error *err)
{
    nnt_variable *whole = variables->items[known->index];
    size_t rows = whole->type.shape.dims[0];
    size_t count = nnt_div_up(rows, tile_rows);
    nnt_variable **tiles = nnt_region_alloc(&variables->region, count, sizeof *tiles);
    if (!tiles)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        nnt_variable tile = *whole;
        tile.whole = whole;
        tile.type.shape.dims[0] = nnt_min(tile_rows, rows - i * tile_rows);
        for (size_t s = 0; s < NNT_MAX_OPTIMIZER_STATES && whole->state[s]; s++)
            tile.state[s] = whole->state[s]->tiles[i];
        if (whole->gradient_sum)
            tile.gradient_sum = whole->gradient_sum->tiles[i];
        tiles[i] = nnt_variables_add_part(variables, &tile);
        if (!tiles[i])
            return nnt_fail_memory(err);
    }
    whole->tiles = tiles;
    whole->n_tiles = count;
    return 0;
}

static int tile_weight(nnt_variables *variables, const nnt_variable *weight, nnt_error *err)
{
    size_t row_bytes = nnt_type_bytes(&weight->type) / weight->type.shape.dims[0];
    size_t tile_rows = nnt_div_up(TILE_BYTES, row_bytes);
    if (tile_rows > TILE_ROW_MULTIPLE)
        tile_rows = nnt_round_up(tile_rows, TILE_ROW_MULTIPLE);
    for (size_t s = 0; s < NNT_MAX_OPTIMIZER_STATES && weight->state[s]; s++)
        NNT_TRY(cut_into_tiles(variables, weight->state[s], tile_rows, err));
    if (weight->gradient_sum)
        NNT_TRY(cut_into_tiles(variables, weight->gradient_sum, tile_rows, err));
    return cut_into_tiles(variables, weight, tile_rows, err);
}

int nnt_model_add_parts(nnt_model *model, nnt_error *err)
{
    nnt_variables *variables = &model->variables;
    for (size_t i = 0; i < variables->count; i++) {
        const nnt_variable *weight = variables->items[i];
        if (weight->wants_tiles)
            NNT_TRY(tile_weight(variables, weight, err));
    }
    size_t count = variables->count + variables->n_parts;
    for (size_t i = 0; i < count; i++) {
        nnt_variable *weight = variables->items[i];
        if (!weight->trained || weight->n_tiles || weight->gradient_sum)
            continue;
        nnt_variable sum = {weight->name, weight->type, .role = NNT_GRADIENT_SUM};
        weight->gradient_sum = nnt_variables_add_part(variables, &sum);
        if (!weight->gradient_sum)
            return nnt_fail_memory(err);
    }
    return 0;
}
