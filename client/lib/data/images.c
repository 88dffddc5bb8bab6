/* Images as a source: a folder with a sub-folder for each class or, for inference, any images. */
#include <string.h>
#include <sys/stat.h>

#include "client/lib/data/formats.h"
#include "client/lib/data/image.h"
#include "client/lib/data/image_form.h"
#include "client/lib/data/image_sample.h"
#include "client/lib/data/image_survey.h"
#include "client/lib/data/image_walk.h"
#include "client/lib/data/standardise.h"

#define BYTE_SCALE (1.0F / UINT8_MAX)

typedef struct {
    Nnt__Pb__Preprocessing preprocessing;
    Nnt__Pb__ImageReading form;
    nnt_classes *classes;
    nnt_standardiser *standardiser;
    bool has_labels;
    nnt_image_walk *walk;

    /* The files of the latest read. */
    nnt_region latest;
    const char **paths;
    uint64_t first_sample;
} image_reader;

static void free_reader(void *state)
{
    image_reader *reader = state;
    nnt_classes_free(reader->classes);
    nnt_standardiser_free(reader->standardiser);
    nnt_image_walk_free(reader->walk);
    nnt_region_clear(&reader->latest);
    free(reader);
}

static size_t pixels_of(const Nnt__Pb__ImageReading *form)
{
    return (size_t)form->height * form->width;
}

static int start_over(nnt_source *source, nnt_error *err)
{
    image_reader *reader = source->state;
    nnt_image_walk_free(NNT_MOVE(reader->walk));
    return nnt_image_walk_new(source->name, &reader->walk, err);
}

static int fail_changed(const nnt_source *source, nnt_error *err)
{
    return nnt_fail(err, -EIO, "%s changed while it was read", source->name);
}

static int find_sample(image_reader *reader, nnt_image_found *found, nnt_error *err)
{
    do
        NNT_TRY(nnt_image_walk_next(reader->walk, found, err));
    while (found->path && reader->has_labels && !found->top_folder);
    return 0;
}

/* `*path` lasts until the next call. */
static int read_record(nnt_source *source, uint8_t *record, const char **path, nnt_error *err)
{
    image_reader *reader = source->state;
    nnt_image_found found;
    NNT_TRY(find_sample(reader, &found, err));
    if (!found.path)
        return fail_changed(source, err);
    if (reader->has_labels) {
        int32_t label = nnt_classes_number(reader->classes, found.top_folder);
        if (label < 0)
            return fail_changed(source, err);
        memcpy(record + source->record_bytes - sizeof label, &label, sizeof label);
    }
    *path = found.path;
    return nnt_image_read_sample(found.path, &reader->form, record, err);
}

static int read_records(nnt_source *source, size_t count, void *records, nnt_error *err)
{
    image_reader *reader = source->state;
    nnt_region_clear(&reader->latest);
    reader->first_sample = source->position;
    reader->paths = nnt_region_alloc(&reader->latest, count, sizeof *reader->paths);
    if (!reader->paths)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        const char *path = NULL;
        NNT_TRY(read_record(source, (uint8_t *)records + i * source->record_bytes, &path, err));
        reader->paths[i] = nnt_region_format(&reader->latest, "%s", path);
        if (!reader->paths[i])
            return nnt_fail_memory(err);
    }
    if (source->position + count < source->samples)
        return 0;
    /* An image more means that one of those counted has been left out. */
    nnt_image_found found;
    NNT_TRY(find_sample(reader, &found, err));
    return found.path ? fail_changed(source, err) : 0;
}

static const char *origin_of(nnt_source *source, uint64_t sample)
{
    const image_reader *reader = source->state;
    return reader->paths[sample - reader->first_sample];
}

static int measure(nnt_source *source, size_t stride, const nnt_progress *progress, nnt_error *err)
{
    image_reader *reader = source->state;
    size_t channels = reader->form.channels;
    NNT_AUTO_FREE uint8_t *record = nnt_malloc(source->record_bytes);
    if (!record)
        return nnt_fail_memory(err);
    NNT_TRY(start_over(source, err));
    uint64_t counts[NNT_IMAGE_RGBA][UINT8_MAX + 1] = {0};
    for (uint64_t sample = 0; sample < source->samples; sample++) {
        const char *path;
        NNT_TRY(read_record(source, record, &path, err));
        for (size_t i = 0; i < channels * pixels_of(&reader->form); i++)
            counts[i / stride % channels][record[i]]++;
        NNT_TRY(nnt_progress_report(progress, source->name, sample + 1, source->samples, err));
    }
    for (size_t channel = 0; channel < channels; channel++) {
        for (unsigned value = 0; value <= UINT8_MAX; value++)
            nnt_standardiser_add(reader->standardiser, channel, value, counts[channel][value]);
    }
    return 0;
}

static int settle_figures(nnt_source *source, const nnt_source_options *options, nnt_error *err)
{
    image_reader *reader = source->state;
    size_t stride = reader->form.channels_last ? 1 : pixels_of(&reader->form);
    nnt_standardised_parts parts = {"channel", reader->form.channels, stride, BYTE_SCALE};
    NNT_TRY(nnt_standardiser_new(options, &parts, &reader->standardiser, err));
    if (nnt_standardiser_measures(reader->standardiser))
        NNT_TRY(measure(source, stride, &options->progress, err));
    nnt_standardiser_settle(reader->standardiser, &reader->preprocessing);
    return 0;
}

static int add_fields(nnt_source *source, const nnt_source_options *options, nnt_error *err)
{
    image_reader *reader = source->state;
    nnt_source_field pixels = {.dtype = NNT_UINT8, .scale = BYTE_SCALE};
    NNT_TRY(nnt_image_choose_form(source, options, &reader->form, &pixels.shape, err));
    reader->preprocessing.image = &reader->form;
    NNT_TRY(nnt_source_add_field(source, &pixels, err));
    nnt_source_field label = {.is_label = true, .dtype = NNT_INT32, .scale = 1};
    return reader->has_labels ? nnt_source_add_field(source, &label, err) : 0;
}

static int refuse_other_options(const char *name, const nnt_source_options *options, nnt_error *err)
{
    const nnt_reading *reading = &options->reading;
    const struct {
        const char *name;
        bool is_given;
    } others[] = {
        {"labels", options->labels},   {"label", reading->label},
        {"columns", reading->columns}, {"ignore", reading->ignore},
        {"group", reading->group},     {"window", reading->window},
        {"stride", reading->stride},   {"separator", reading->separator},
        {"decimal", reading->decimal}, {"encoding", reading->encoding},
    };
    for (size_t i = 0; i < NNT_COUNT(others); i++) {
        if (others[i].is_given)
            return nnt_fail(err, -EINVAL, "the %s option does not go with images such as %s",
                            others[i].name, name);
    }
    return 0;
}

static int open_named(nnt_source *source, const nnt_source_options *options, nnt_error *err)
{
    NNT_TRY(refuse_other_options(source->name, options, err));
    image_reader *reader = nnt_calloc(1, sizeof *reader);
    if (!reader)
        return nnt_fail_memory(err);
    nnt__pb__preprocessing__init(&reader->preprocessing);
    reader->has_labels = !options->inputs_only;
    source->state = reader;
    source->free_state = free_reader;
    source->read = read_records;
    source->origin = origin_of;
    source->preprocessing = &reader->preprocessing;

    NNT_TRY(nnt_classes_new(options, &reader->classes, err));
    NNT_TRY(nnt_image_survey(source->name, options, reader->classes, &source->samples, err));
    nnt_classes_settle(reader->classes, &reader->preprocessing);
    NNT_TRY(add_fields(source, options, err));
    NNT_TRY(settle_figures(source, options, err));
    return start_over(source, err);
}

static bool has_name(const char *name)
{
    struct stat status;
    if (stat(name, &status) < 0)
        return false;
    return S_ISDIR(status.st_mode) || (S_ISREG(status.st_mode) && nnt_image_is_meant(name));
}

const nnt_data_format nnt_data_images = {.has_name = has_name, .open_named = open_named};
