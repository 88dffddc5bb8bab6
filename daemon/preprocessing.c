/* Reads stored preprocessing, and decides what an append may do to a dataset's. */
#include "daemon/preprocessing.h"

#include <string.h>

#include "base/parse.h"
#include "daemon/runner/preprocessing_check.h"

int nnt_dataset_preprocessing(nnt_store *store, uid_t owner, uint64_t dataset, nnt_region *region,
                              Nnt__Pb__Preprocessing **out, nnt_error *err)
{
    nnt_blob packed;
    *out = NULL;
    NNT_TRY(nnt_store_dataset_preprocessing(store, owner, dataset, region, &packed, err));
    if (!packed.size_bytes)
        return 0;
    return nnt_pb_unpack(region, &nnt__pb__preprocessing__descriptor, packed, out, err);
}

int nnt_checkpoint_preprocessing(nnt_store *store, uid_t owner, uint64_t checkpoint,
                                 nnt_region *region, Nnt__Pb__Preprocessing **out, nnt_error *err)
{
    nnt_manifest manifest;
    Nnt__Pb__TrainingState *state;
    NNT_TRY(nnt_store_checkpoint_manifest(store, owner, checkpoint, region, &manifest, err));
    NNT_TRY(
        nnt_pb_unpack(region, &nnt__pb__training_state__descriptor, manifest.state, &state, err));
    *out = state->preprocessing;
    return 0;
}

int nnt_reply_add_preprocessing(nnt_call *call, nnt_store *store, uint64_t dataset, nnt_error *err)
{
    return nnt_dataset_preprocessing(store, call->user, dataset, &call->region,
                                     &call->reply.dataset->preprocessing, err);
}

/* The store has checked the shapes. */
static uint64_t first_input_values(const Nnt__Pb__DatasetOpen *request)
{
    uint64_t values = 1;
    size_t first = 0;
    while (first < request->n_fields && request->fields[first]->is_label)
        first++;
    for (size_t axis = 0; first < request->n_fields && axis < request->fields[first]->n_dims;
         axis++)
        values *= request->fields[first]->dims[axis];
    return values;
}

int nnt_dataset_open_check_preprocessing(const Nnt__Pb__DatasetOpen *request, nnt_error *err)
{
    NNT_TRY(nnt_preprocessing_check(request->preprocessing, err));
    return nnt_standardisation_check_fit(request->preprocessing->standardisation,
                                         first_input_values(request), err);
}

/* Samples without class names go by their numbers, so only those can be the names of more. */
static int check_numerals(const Nnt__Pb__Preprocessing *added, nnt_error *err)
{
    for (size_t i = 0; i < added->n_classes; i++) {
        uint64_t number;
        if (!nnt_parse_u64(added->classes[i], &number) || number != i)
            return nnt_fail(err, -EINVAL,
                            "the dataset's classes have only numbers, so class \"%s\" cannot be "
                            "added as number %zu",
                            added->classes[i], i);
    }
    return 0;
}

static int check_classes(const Nnt__Pb__Preprocessing *added, const Nnt__Pb__Preprocessing *stored,
                         nnt_error *err)
{
    if (!stored->n_classes)
        return check_numerals(added, err);
    for (size_t i = 0; i < added->n_classes && i < stored->n_classes; i++) {
        if (strcmp(added->classes[i], stored->classes[i]) != 0)
            return nnt_fail(err, -EINVAL,
                            "class %zu is \"%.100s\" in the new samples, but \"%.100s\" in the "
                            "dataset; if another append has just added that, try again",
                            i, added->classes[i], stored->classes[i]);
    }
    return 0;
}

static bool same_figures(const Nnt__Pb__Standardisation *a, const Nnt__Pb__Standardisation *b)
{
    bool same = b && a->n_mean == b->n_mean && a->stride == b->stride;
    for (size_t i = 0; same && i < a->n_mean; i++)
        same = a->mean[i] == b->mean[i] && a->deviation[i] == b->deviation[i];
    return same;
}

static bool same_images(const Nnt__Pb__ImageReading *a, const Nnt__Pb__ImageReading *b)
{
    return a->channels == b->channels && a->height == b->height && a->width == b->width &&
           a->channels_last == b->channels_last && a->resize == b->resize;
}

static bool same_labels(const Nnt__Pb__TableReading *a, const Nnt__Pb__TableReading *b)
{
    bool same = a->n_labels == b->n_labels;
    for (size_t i = 0; same && i < a->n_labels; i++)
        same = strcmp(a->labels[i], b->labels[i]) == 0;
    return same;
}

static int check_append(const Nnt__Pb__Preprocessing *added, const Nnt__Pb__Preprocessing *stored,
                        nnt_error *err)
{
    NNT_TRY(check_classes(added, stored, err));
    if (added->standardisation && !same_figures(added->standardisation, stored->standardisation))
        return nnt_fail(err, -EINVAL, "an append cannot change the dataset's mean and deviation");
    if (added->image && stored->image && !same_images(added->image, stored->image))
        return nnt_fail(err, -EINVAL, "an append cannot change how the dataset's images are sized");
    if (added->table && stored->table && !same_labels(added->table, stored->table))
        return nnt_fail(err, -EINVAL, "an append cannot change the dataset's label columns");
    int rc = nnt_table_reading_check_same(added->table, stored->table, "the dataset", err);
    return rc < 0 ? nnt_fail_within(err, rc, "the appended table") : 0;
}

/* Gives what the dataset must store after the append, or nothing if that stays as it is. */
static int merge(const Nnt__Pb__Preprocessing *added, Nnt__Pb__Preprocessing *stored,
                 nnt_region *region, nnt_blob *out, nnt_error *err)
{
    static const Nnt__Pb__Preprocessing none = NNT__PB__PREPROCESSING__INIT;
    *out = (nnt_blob){0};
    NNT_TRY(check_append(added, stored ? stored : &none, err));
    if (!stored || !stored->n_classes || added->n_classes <= stored->n_classes)
        return 0;
    stored->n_classes = added->n_classes;
    stored->classes = added->classes;
    NNT_TRY(nnt_preprocessing_check(stored, err));
    return nnt_pb_pack(region, &stored->base, out, err);
}

int nnt_dataset_writer_offer(nnt_dataset_writer *writer, nnt_store *store, uid_t owner,
                             nnt_blob offered, nnt_region *region, nnt_error *err)
{
    if (!offered.size_bytes)
        return 0;
    uint64_t target;
    nnt_blob kept = offered;
    NNT_TRY(nnt_dataset_writer_target(writer, &target, err));
    if (target) {
        Nnt__Pb__Preprocessing *added;
        Nnt__Pb__Preprocessing *stored;
        NNT_TRY(nnt_pb_unpack(region, &nnt__pb__preprocessing__descriptor, offered, &added, err));
        NNT_TRY(nnt_dataset_preprocessing(store, owner, target, region, &stored, err));
        NNT_TRY(merge(added, stored, region, &kept, err));
    }
    nnt_dataset_writer_set_preprocessing(writer, kept);
    return 0;
}
