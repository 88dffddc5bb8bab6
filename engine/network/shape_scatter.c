/* ScatterND at known indices, which is how exporters write an assignment to a slice. The updates
 * are put after the data's rows, and each row of the result is picked from among them all. */
#include "engine/network/shape.h"

#include "engine/network/layer_operators.h"

enum {
    DATA,
    INDICES,
    UPDATES
};

/* How many rows the data and the updates have, at some batch. */
typedef struct {
    size_t data;
    size_t updates;
} row_counts;

static bool shapes_fit(const nnt_shape *data, const nnt_shape *indices, const nnt_shape *updates)
{
    size_t depth = nnt_shape_last(indices);
    if (!indices->rank || !depth || depth > data->rank ||
        updates->rank != indices->rank - 1 + data->rank - depth)
        return false;
    for (size_t axis = 0; axis < updates->rank; axis++) {
        bool is_tuple = axis + 1 < indices->rank;
        size_t length =
            is_tuple ? indices->dims[axis] : data->dims[axis + 1 - indices->rank + depth];
        if (updates->dims[axis] != length)
            return false;
    }
    return true;
}

/* The row that each row of the result comes from, at the exported batch. */
static size_t *find_sources(nnt_import *im, const nnt_shape *data, size_t depth, row_counts rows)
{
    const double *indices = nnt_import_known(im, INDICES);
    size_t *sources = nnt_import_scratch(im, rows.data, sizeof *sources);
    for (size_t row = 0; sources && row < rows.data; row++)
        sources[row] = row;
    for (size_t i = 0; sources && i < rows.updates; i++) {
        size_t row = 0;
        for (size_t k = 0; k < depth; k++)
            row = row * data->dims[k] + nnt_import_index(im, indices[i * depth + k], data->dims[k]);
        if (nnt_import_failed(im))
            return NULL;
        sources[row] = rows.data + i;
    }
    return sources;
}

static bool batch_is_first(const nnt_import *im, size_t input)
{
    nnt_batch_place place = nnt_batch_of_input(im, input);
    return place.run == 1 && place.axis == 0;
}

/* The source of a row if every sample does as the first. `each` is one sample's share of rows. */
static size_t like_first_sample(const size_t *sources, size_t row, row_counts each, size_t samples,
                                size_t batch)
{
    size_t source = sources[row % each.data];
    if (source < each.data * samples)
        return row;
    return each.data * batch + source - each.data * samples + row / each.data * each.updates;
}

static size_t *sources_for_batch(nnt_import *im, const size_t *sources, row_counts rows)
{
    size_t samples = im->state->job->exported_batch;
    size_t batch = im->at->batch;
    row_counts each = {rows.data / samples, rows.updates / samples};
    bool is_constant = !nnt_batch_of_input(im, UPDATES).run;
    bool alike = nnt_batch_exported_shape(im, DATA).dims[0] == samples &&
                 (batch_is_first(im, DATA) || !nnt_batch_of_input(im, DATA).run) &&
                 (batch_is_first(im, UPDATES) || is_constant);
    for (size_t row = 0; alike && row < rows.data; row++)
        alike = sources[row] == like_first_sample(sources, row, each, samples, samples) &&
                (row >= each.data || sources[row] < rows.data + each.updates);
    if (!alike)
        nnt_import_fail(im, "it writes to particular samples of the batch");
    size_t *adapted = nnt_import_scratch(im, each.data * batch, sizeof *adapted);
    for (size_t row = 0; adapted && row < each.data * batch; row++)
        adapted[row] = like_first_sample(sources, row, each, samples, batch);
    return adapted;
}

/* An input as rows of `width`. If it lacks the batch that the other has, each sample gets a copy.
 */
static nnt_value rows_of(nnt_import *im, size_t input, size_t width, bool follows_batch)
{
    nnt_value x = *nnt_import_input(im, input);
    size_t count = nnt_shape_count(&x.shape);
    if (follows_batch && !nnt_batch_of_input(im, input).run) {
        size_t samples = im->state->job->exported_batch;
        if (samples > 1 && (x.shape.dims[0] != samples || !(nnt_batch_repeats(im, input) & 1)))
            nnt_import_fail(im, "one of its inputs holds a constant for each place in the batch");
        x = nnt_value_reshape(im, &x, NNT_SHAPE(samples, count / samples));
        if (nnt_import_failed(im))
            return x;
        x = nnt_value_take(im, &x, 0, &(size_t){0}, 1);
        x = nnt_value_expand(im, &x, NNT_SHAPE(im->at->batch, count / samples));
        count = count / samples * im->at->batch;
    }
    return nnt_value_reshape(im, &x, NNT_SHAPE(count / width, width));
}

void nnt_import_scatter_nd(nnt_import *im)
{
    nnt_import_choice(im, "reduction", (const char *const[]){"none", NULL});
    nnt_shape data = nnt_batch_exported_shape(im, DATA);
    nnt_shape indices = nnt_batch_exported_shape(im, INDICES);
    nnt_shape updates = nnt_batch_exported_shape(im, UPDATES);
    if (!shapes_fit(&data, &indices, &updates) || !nnt_shape_count(&data)) {
        nnt_import_fail(im, "its indices, %s, do not fit its data, %s, and its updates, %s",
                        NNT_SHAPE_TEXT(indices), NNT_SHAPE_TEXT(data), NNT_SHAPE_TEXT(updates));
        return;
    }
    size_t depth = nnt_shape_last(&indices);
    size_t width = nnt_shape_span(&data, depth, data.rank);
    row_counts rows = {nnt_shape_count(&data) / width, nnt_shape_count(&updates) / width};
    size_t *sources = find_sources(im, &data, depth, rows);
    bool follows_batch = nnt_batch_of_input(im, DATA).run || nnt_batch_of_input(im, UPDATES).run;
    if (sources && follows_batch) {
        sources = sources_for_batch(im, sources, rows);
        data.dims[0] = im->at->batch;
        nnt_batch_set_place(im, 0, (nnt_batch_place){.axis = 0, .run = 1});
    }
    nnt_value parts[] = {rows_of(im, DATA, width, follows_batch),
                         rows_of(im, UPDATES, width, follows_batch)};
    if (nnt_import_failed(im))
        return;
    nnt_value all = nnt_value_concat(im, parts, NNT_COUNT(parts), 0);
    if (nnt_import_failed(im))
        return;
    nnt_value picked = nnt_value_take(im, &all, 0, sources, parts[DATA].shape.dims[0]);
    nnt_import_result(im, nnt_value_reshape(im, &picked, data));
}
