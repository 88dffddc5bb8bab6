/* Lays a table's rows and columns out as a model's input wants them. */
#include "client/lib/data/table/shape.h"

#include <string.h>

#include "client/lib/data/table/lookup.h"
#include "client/lib/tensor.h"

/* The model's only input. Its count is 0 if there is none. */
typedef struct {
    nnt_shape full;
    nnt_shape axes; /* Without those of length 1. */
    size_t count;
    bool has_channels_first;
} model_input;

static model_input describe_input(const nnt_model_info *model)
{
    model_input input = {0};
    if (!model || model->n_inputs != 1)
        return input;
    input.full = model->inputs[0]->shape;
    input.count = nnt_shape_count(&input.full);
    for (size_t axis = 0; axis < input.full.rank; axis++) {
        if (input.full.dims[axis] != 1)
            input.axes.dims[input.axes.rank++] = input.full.dims[axis];
    }
    for (size_t i = 0; i < model->n_layers; i++)
        input.has_channels_first |= strcmp(model->layers[i]->type, "conv1d") == 0;
    return input;
}

/* The window that the input's shape leaves no doubt of, or 0. */
static size_t window_of(const model_input *input, size_t n_columns)
{
    const nnt_shape *axes = &input->axes;
    if (input->count <= n_columns || input->count > UINT32_MAX)
        return 0;
    if (axes->rank == 2 && (axes->dims[0] == n_columns || axes->dims[1] == n_columns))
        return input->count / n_columns;
    bool is_sequence = input->has_channels_first || input->full.dims[input->full.rank - 1] == 1;
    return axes->rank == 1 && n_columns == 1 && is_sequence ? input->count : 0;
}

static bool wants_columns_first(const model_input *input, size_t window, size_t n_columns)
{
    const nnt_shape *axes = &input->axes;
    if (axes->rank != 2 || axes->dims[0] != n_columns || axes->dims[1] != window)
        return false;
    return window != n_columns || input->has_channels_first;
}

static int choose_window(const model_input *input, const nnt_source_options *options,
                         Nnt__Pb__TableReading *reading, nnt_error *err)
{
    const nnt_reading *asked = &options->reading;
    const Nnt__Pb__TableReading *known = options->known ? options->known->table : NULL;
    uint32_t window = asked->window;
    if (window == 0)
        window = known ? known->window : (uint32_t)window_of(input, reading->n_inputs);
    if (window == 0 && (asked->stride || asked->group))
        return nnt_fail(err, -EINVAL, "the %s option needs the window option",
                        asked->stride ? "stride" : "group");
    if (window == 0)
        return 0;

    reading->has_window = true;
    reading->window = window;
    reading->has_stride = true;
    reading->stride = asked->stride;
    if (reading->stride == 0)
        reading->stride = known && known->stride ? known->stride : 1;
    reading->has_columns_first = true;
    reading->columns_first = known && known->window
                                 ? known->columns_first
                                 : wants_columns_first(input, window, reading->n_inputs);
    return 0;
}

static int fail_count(const nnt_table_layout *layout, const nnt_column_set *inputs,
                      const model_input *input, const nnt_shape *shape, nnt_error *err)
{
    return nnt_fail(err, -EINVAL,
                    "its %zu input columns (%s) give samples of shape %s, but the model needs %s; "
                    "see the columns, ignore and window options",
                    inputs->count, nnt_column_list(layout, inputs->columns, inputs->count).text,
                    nnt_shape_format(shape).text, nnt_shape_format(&input->full).text);
}

int nnt_table_choose_shape(const nnt_table_layout *layout, const nnt_table_columns *columns,
                           const nnt_source_options *options, Nnt__Pb__TableReading *reading,
                           nnt_shape *shape, nnt_error *err)
{
    model_input input = describe_input(options->model);
    NNT_TRY(choose_window(&input, options, reading, err));
    size_t n_columns = columns->inputs.count;
    if (reading->window == 0)
        *shape = (nnt_shape){1, {n_columns}};
    else if (reading->columns_first)
        *shape = (nnt_shape){2, {n_columns, reading->window}};
    else
        *shape = (nnt_shape){2, {reading->window, n_columns}};
    if (input.count == 0)
        return 0;
    if (input.count != nnt_shape_count(shape))
        return fail_count(layout, &columns->inputs, &input, shape, err);

    bool is_image = reading->window == 0 && input.axes.rank > 1;
    bool is_flattened = reading->window > 1 && n_columns > 1 && input.axes.rank == 1;
    if (is_image || is_flattened)
        *shape = input.full;
    return 0;
}
