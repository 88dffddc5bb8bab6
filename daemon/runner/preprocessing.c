/* Weights keep what they were trained with, until training data says otherwise. */
#include "daemon/runner/preprocessing.h"

#include "daemon/runner/classes.h"
#include "daemon/runner/preprocessing_check.h"
#include "proto/frame.h"
#include "proto/message.h"

bool nnt_preprocessing_is_empty(const Nnt__Pb__Preprocessing *preprocessing)
{
    return !preprocessing->n_classes && !preprocessing->standardisation && !preprocessing->image &&
           !preprocessing->table;
}

static int read_stored(const Nnt__Pb__Job *job, nnt_region *region, Nnt__Pb__Preprocessing **out,
                       nnt_error *err)
{
    Nnt__Pb__TrainingState *state = NULL;
    if (job->checkpoint) {
        ProtobufCBinaryData packed = job->checkpoint->state;
        state =
            nnt_message_read(region, &nnt__pb__training_state__descriptor, packed.data, packed.len);
        if (!state)
            return nnt_fail_unless_short(err, -EBADMSG, "cannot read the checkpoint's state");
    }
    *out = state && state->preprocessing
               ? state->preprocessing
               : nnt_message_new(region, &nnt__pb__preprocessing__descriptor);
    return *out ? 0 : nnt_fail_memory(err);
}

/* Whether the figures of the weights are about something else than the data's values. */
static bool reads_other_values(const Nnt__Pb__Preprocessing *data,
                               const Nnt__Pb__Preprocessing *weights)
{
    return (data->image && weights->table) || (data->table && weights->image) ||
           nnt_table_reading_check_same(data->table, weights->table, "", NULL) < 0;
}

static void take_reading(Nnt__Pb__Preprocessing *own, const Nnt__Pb__Preprocessing *data)
{
    if (data->standardisation || reads_other_values(data, own))
        own->standardisation = data->standardisation;
    if (data->image || data->table) {
        own->image = data->image;
        own->table = data->table;
    }
}

static int take_classes(Nnt__Pb__Preprocessing *own, const Nnt__Pb__Preprocessing *data,
                        nnt_model *model, nnt_error *err)
{
    size_t room = nnt_model_class_room(model);
    if (!room || !data->n_classes)
        return 0;
    int fits = nnt_classes_extend(own, data, room, &model->region, err);
    if (fits == 0) {
        own->n_classes = 0;
        fits = nnt_classes_extend(own, data, room, &model->region, err);
    }
    return fits ? fits : nnt_classes_fail_room(data->n_classes, room, err);
}

/* A channel's figures hold for images of any size, so weights may move to another. */
static void follow_channels(const Nnt__Pb__ImageReading *image, size_t values,
                            Nnt__Pb__Standardisation *figures)
{
    if (image && figures->n_mean == image->channels && values % image->channels == 0)
        NNT_PB_SET(figures, stride, image->channels_last ? 1 : values / image->channels);
}

static int fit_input(Nnt__Pb__Preprocessing *own, const nnt_model *model, nnt_error *err)
{
    Nnt__Pb__Standardisation *figures = own->standardisation;
    if (!figures)
        return 0;
    if (!model->n_inputs || model->slots[0].integer)
        return nnt_fail(err, -EINVAL,
                        "the model takes whole numbers, which cannot be standardised");
    size_t values = nnt_shape_count(&model->slots[0].shape);
    follow_channels(own->image, values, figures);
    int rc = nnt_standardisation_check_fit(figures, values, err);
    return rc < 0 ? nnt_fail_within(err, rc, "layer \"%s\"", model->slots[0].name) : 0;
}

/* A trace shows trained weights as they are, and others as training would start. */
static int learn_from(const Nnt__Pb__Job *job, nnt_model *model, Nnt__Pb__Preprocessing *own,
                      nnt_error *err)
{
    const Nnt__Pb__Preprocessing *data = job->data->preprocessing;
    if (job->kind == NNT__PB__JOB__KIND__TRAIN || nnt_preprocessing_is_empty(own))
        take_reading(own, data);
    NNT_TRY(take_classes(own, data, model, err));
    NNT_TRY(nnt_classes_count_from_one(own, job->data, model, err));
    return fit_input(own, model, err);
}

static int adapt(const Nnt__Pb__Job *job, nnt_model *model, Nnt__Pb__Preprocessing *own,
                 nnt_error *err)
{
    bool evaluates = job->kind == NNT__PB__JOB__KIND__EVAL;
    /* A background run's gate also scores the weights from before a class was added. */
    if (evaluates && own->n_classes && job->valid && job->valid->preprocessing)
        return nnt_classes_extend(own, job->valid->preprocessing, nnt_model_class_room(model),
                                  &model->region, err);
    /* A run that resumes has chosen already, whatever its dataset has gained since. */
    if (evaluates || job->resume || !job->data || !job->data->preprocessing)
        return 0;
    int rc = learn_from(job, model, own, err);
    return rc < 0 ? nnt_fail_within(err, rc, "data \"%s\"", job->data->name) : 0;
}

int nnt_job_preprocessing(const Nnt__Pb__Job *job, nnt_model *model,
                          const Nnt__Pb__Preprocessing **out, nnt_error *err)
{
    Nnt__Pb__Preprocessing *own;
    NNT_TRY(read_stored(job, &model->region, &own, err));
    NNT_TRY(adapt(job, model, own, err));
    const Nnt__Pb__Standardisation *figures = own->standardisation;
    NNT_TRY(fit_input(own, model, err));
    if (figures)
        model->standardisation = (nnt_standardisation){figures->mean, figures->deviation,
                                                       figures->n_mean, (size_t)figures->stride};
    *out = own;
    return 0;
}

int nnt_preprocessing_to_note(const Nnt__Pb__Preprocessing *preprocessing, nnt_region *region,
                              nnt_safetensors_note *out, nnt_error *err)
{
    uint8_t *packed =
        nnt_region_alloc(region, 1, nnt__pb__preprocessing__get_packed_size(preprocessing));
    if (!packed)
        return nnt_fail_memory(err);
    *out = (nnt_safetensors_note){packed, nnt__pb__preprocessing__pack(preprocessing, packed)};
    return 0;
}

int nnt_preprocessing_from_file(int fd, const nnt_model *model, nnt_region *region,
                                const Nnt__Pb__Preprocessing **out, nnt_error *err)
{
    nnt_safetensors_note note;
    NNT_TRY(nnt_safetensors_read_note(fd, region, &note, err));
    if (!note.size_bytes)
        return 0;
    Nnt__Pb__Preprocessing *found = NULL;
    if (note.size_bytes <= NNT_PREPROCESSING_MAX_BYTES)
        found = nnt_message_read(region, &nnt__pb__preprocessing__descriptor, note.data,
                                 note.size_bytes);
    if (!found)
        return nnt_fail_unless_short(err, -EINVAL, "the preprocessing in it is damaged");
    NNT_TRY(nnt_preprocessing_check(found, err));
    NNT_TRY(fit_input(found, model, err));
    const Nnt__Pb__ImageReading *image = found->image;
    if (image && model->n_inputs &&
        (uint64_t)image->channels * image->height * image->width !=
            nnt_shape_count(&model->slots[0].shape))
        found->image = NULL;
    /* A model with a smaller head of its own is for other classes. */
    if (model->n_labels && found->n_classes > nnt_model_class_room(model))
        found->n_classes = 0;
    *out = found;
    return 0;
}
