/* Chooses the size, channels and layout that images get as samples. */
#include "client/lib/data/image_form.h"

#include <string.h>

#include "base/parse.h"
#include "client/lib/data/image.h"
#include "client/lib/data/image_walk.h"
#include "client/lib/tensor.h"

#define SHAPE_EXAMPLE "channels:height:width, such as 3:64:64"

enum {
    IMAGE_RANK = 3
};

static bool is_channel_count(size_t count)
{
    return count == NNT_IMAGE_GREY || count == NNT_IMAGE_RGB || count == NNT_IMAGE_RGBA;
}

/* Reads the dims as C:H:W if they can be that, or else as H:W:C. */
static bool take_dims(const size_t dims[IMAGE_RANK], Nnt__Pb__ImageReading *form)
{
    for (size_t axis = 0; axis < IMAGE_RANK; axis++) {
        if (dims[axis] == 0 || dims[axis] > NNT_IMAGE_MAX_SIDE)
            return false;
    }
    bool is_last = !is_channel_count(dims[0]);
    if (is_last && !is_channel_count(dims[2]))
        return false;
    form->channels = (uint32_t)dims[is_last ? 2 : 0];
    form->height = (uint32_t)dims[is_last ? 0 : 1];
    form->width = (uint32_t)dims[is_last ? 1 : 2];
    form->channels_last = is_last;
    return true;
}

static nnt_shape shape_of(const Nnt__Pb__ImageReading *form)
{
    if (form->channels_last)
        return (nnt_shape){IMAGE_RANK, {form->height, form->width, form->channels}};
    return (nnt_shape){IMAGE_RANK, {form->channels, form->height, form->width}};
}

static uint64_t values_of(const Nnt__Pb__ImageReading *form)
{
    return (uint64_t)form->channels * form->height * form->width;
}

static int take_option(const char *text, Nnt__Pb__ImageReading *form, nnt_error *err)
{
    NNT_AUTO_FREE char *copy = nnt_strdup(text);
    if (!copy)
        return nnt_fail_memory(err);
    char *rest = copy;
    /* An INI's input_shape may start with a batch axis. */
    size_t n_axes = 1;
    for (const char *at = text; *at; at++)
        n_axes += *at == ':';
    if (n_axes == IMAGE_RANK + 1 && strncmp(text, "1:", 2) == 0)
        rest += 2;
    size_t dims[IMAGE_RANK] = {0};
    for (size_t axis = 0; axis < IMAGE_RANK && rest; axis++) {
        uint64_t length;
        if (nnt_parse_u64(strsep(&rest, ":x,"), &length) && length <= NNT_IMAGE_MAX_SIDE)
            dims[axis] = (size_t)length;
    }
    if (rest || !take_dims(dims, form))
        return nnt_fail(err, -EINVAL,
                        "the shape option is \"%s\", expected " SHAPE_EXAMPLE
                        ", with 1, 3 or 4 channels and up to %d pixels a side",
                        text, NNT_IMAGE_MAX_SIDE);
    return 0;
}

static bool is_flat(const nnt_shape *shape)
{
    size_t long_axes = 0;
    for (size_t axis = 0; axis < shape->rank; axis++)
        long_axes += shape->dims[axis] != 1;
    return long_axes <= 1;
}

static bool take_input(const nnt_shape *input, Nnt__Pb__ImageReading *form)
{
    size_t dims[IMAGE_RANK] = {1, 1, 1};
    for (size_t axis = 0; axis < input->rank; axis++) {
        size_t from_end = input->rank - axis;
        if (from_end <= IMAGE_RANK)
            dims[IMAGE_RANK - from_end] = input->dims[axis];
        else if (input->dims[axis] != 1)
            return false;
    }
    return !is_flat(input) && take_dims(dims, form);
}

/* Weights may have moved to a model with another input, and then their size is of no use. */
static bool take_known(const Nnt__Pb__ImageReading *known, const nnt_shape *input,
                       Nnt__Pb__ImageReading *form)
{
    if (!known || !is_channel_count(known->channels) || known->height > NNT_IMAGE_MAX_SIDE ||
        known->width > NNT_IMAGE_MAX_SIDE || (input && nnt_shape_count(input) != values_of(known)))
        return false;
    form->channels = known->channels;
    form->height = known->height;
    form->width = known->width;
    form->channels_last = known->channels_last;
    return true;
}

static int note_own_size(const char *path, Nnt__Pb__ImageReading *form, nnt_error *err)
{
    NNT_AUTO_IMAGE image = {0};
    NNT_TRY(nnt_image_load(path, NULL, &image, err));
    nnt_image_size size = nnt_image_turn_size(&image, image.size);
    if (form->width != 0 && (form->width != size.width || form->height != size.height))
        return nnt_fail(err, -EINVAL,
                        "%s has %zux%zu pixels, but the images before it have %ux%u; give a shape "
                        "(" SHAPE_EXAMPLE ") or a model that takes images",
                        path, size.width, size.height, form->width, form->height);
    form->width = (uint32_t)size.width;
    form->height = (uint32_t)size.height;
    if (image.channels != NNT_IMAGE_GREY)
        form->channels = NNT_IMAGE_RGB;
    return 0;
}

static int take_own_size(const nnt_source *source, const nnt_source_options *options,
                         Nnt__Pb__ImageReading *form, nnt_error *err)
{
    NNT_AUTO(nnt_image_walk) walk = NULL;
    NNT_TRY(nnt_image_walk_new(source->name, &walk, err));
    form->channels = NNT_IMAGE_GREY;
    for (uint64_t done = 0;;) {
        nnt_image_found found;
        NNT_TRY(nnt_image_walk_next(walk, &found, err));
        if (!found.path)
            return 0;
        if (!found.top_folder && !options->inputs_only)
            continue;
        NNT_TRY(note_own_size(found.path, form, err));
        done++;
        NNT_TRY(nnt_progress_report(&options->progress, source->name, done, source->samples, err));
    }
}

/* A flat input says nothing of rows, but the images' own size may fill it exactly. */
static int fill_flat_input(const nnt_port_info *input, Nnt__Pb__ImageReading *form, nnt_error *err)
{
    size_t count = nnt_shape_count(&input->shape);
    size_t pixels = (size_t)form->height * form->width;
    if (pixels == 0 || count % pixels != 0 || !is_channel_count(count / pixels))
        return nnt_fail(err, -EINVAL,
                        "layer \"%s\" takes %zu values in a row, which images of %ux%u pixels do "
                        "not fill; give a shape (" SHAPE_EXAMPLE ") with that many",
                        input->name, count, form->width, form->height);
    form->channels = (uint32_t)(count / pixels);
    return 0;
}

static int choose_size(const nnt_source *source, const nnt_source_options *options,
                       const nnt_port_info *input, Nnt__Pb__ImageReading *form, nnt_error *err)
{
    const Nnt__Pb__ImageReading *known = options->known ? options->known->image : NULL;
    Nnt__Pb__ImageReading expected = *form;
    bool is_expected = (input && take_input(&input->shape, &expected)) ||
                       take_known(known, input ? &input->shape : NULL, &expected);
    if (options->reading.shape) {
        NNT_TRY(take_option(options->reading.shape, form, err));
        if (is_expected && values_of(form) == values_of(&expected))
            form->channels_last = expected.channels_last;
        return 0;
    }
    if (is_expected) {
        *form = expected;
        return 0;
    }
    if (input && !is_flat(&input->shape))
        return nnt_fail(err, -EINVAL,
                        "layer \"%s\" takes %s, which is not an image of 1, 3 or 4 channels",
                        input->name, nnt_shape_format(&input->shape).text);
    NNT_TRY(take_own_size(source, options, form, err));
    return input ? fill_flat_input(input, form, err) : 0;
}

static int choose_resize(const nnt_source_options *options, Nnt__Pb__ImageReading *form,
                         nnt_error *err)
{
    const char *name = options->reading.resize;
    if (!name && options->known && options->known->image)
        form->resize = options->known->image->resize;
    else if (name && strcasecmp(name, "crop") == 0)
        form->resize = NNT__PB__IMAGE_READING__RESIZE__CROP;
    else if (name && strcasecmp(name, "stretch") != 0)
        return nnt_fail(err, -EINVAL, "the resize option is \"%s\", expected stretch or crop",
                        name);
    return 0;
}

int nnt_image_choose_form(const nnt_source *source, const nnt_source_options *options,
                          Nnt__Pb__ImageReading *form, nnt_shape *shape, nnt_error *err)
{
    const nnt_model_info *model = options->model;
    const nnt_port_info *input = model && model->n_inputs > 0 ? model->inputs[0] : NULL;
    nnt__pb__image_reading__init(form);
    form->has_channels = true;
    form->has_height = true;
    form->has_width = true;
    form->has_channels_last = true;
    form->has_resize = true;
    NNT_TRY(choose_resize(options, form, err));
    NNT_TRY(choose_size(source, options, input, form, err));
    bool flattens =
        input && is_flat(&input->shape) && nnt_shape_count(&input->shape) == values_of(form);
    *shape = flattens ? input->shape : shape_of(form);
    return 0;
}
