/* One scan counts the classes, and a second draws each one's quota. The run stores the outcome, a
 * bit for each sample, so no sample changes sides whatever is added or removed later. */
#include "daemon/run_split.h"

#include "daemon/class_counts.h"
#include "daemon/sliced_call.h"
#include "daemon/split_quotas.h"
#include "engine/graph/random.h"

typedef struct {
    nnt_stored_run *run;
    nnt_call_fn *next;
    double share;
    nnt_class_counts counts; /* While drawing: the samples that are still to come. */
    uint64_t first_id;

    nnt_label_scan drawing;
    uint64_t *quotas; /* What each class has still to give. */
    uint64_t key;
    uint8_t *train_bits;
    uint8_t *valid_bits;
} splitter;

static int check_size(const nnt_stored_source *data, uint64_t samples, nnt_error *err)
{
    if (samples >= 2)
        return 0;
    return nnt_fail(err, -EINVAL, "data \"%s\" has too few samples to split; it takes two or more",
                    data->name);
}

/* Generated samples are only counted off, since those for validation are a stream of their own. */
static int split_generated(nnt_stored_run *run, double share, nnt_error *err)
{
    NNT_TRY(check_size(&run->data, run->data.samples, err));
    run->valid = run->data;
    run->valid.samples = nnt_split_size(share, run->data.samples);
    run->data.samples -= run->valid.samples;
    return 0;
}

/* Selection sampling (Knuth's algorithm S) makes every subset of the quota's size as likely. The
 * draws go by a sample's place, not its id, so the same samples always split alike. */
static void draw_sample(void *context, uint64_t id, size_t class_number)
{
    splitter *self = context;
    nnt_stored_run *run = self->run;
    uint64_t *left = &self->counts.samples[class_number];
    uint64_t *quota = &self->quotas[class_number];
    uint64_t draw = nnt_random_mix(self->key, run->data.samples + run->valid.samples);
    bool validates = *quota > 0 && draw % *left < *quota;
    *quota -= validates;
    *left -= *left > 0;
    nnt_stored_source *side = validates ? &run->valid : &run->data;
    side->samples++;
    nnt_selection_mark(validates ? self->valid_bits : self->train_bits, self->drawing.last_id, id);
}

static int set_quotas(splitter *self, nnt_error *err)
{
    nnt_class_counts *counts = &self->counts;
    if (counts->scan.classes && !nnt_class_counts_are_scattered(counts))
        NNT_TRY(nnt_split_quotas(self->share, counts->samples, counts->scan.classes, self->quotas,
                                 err));
    for (size_t i = 0; i < counts->scan.classes; i++) {
        if (self->quotas[i])
            return 0;
    }
    /* There are no classes, or none has a sample to spare. */
    self->drawing.classes = 0;
    counts->samples[0] = self->run->data.samples;
    self->quotas[0] = nnt_split_size(self->share, counts->samples[0]);
    return 0;
}

static int begin_drawing(splitter *self, nnt_region *region, nnt_error *err)
{
    nnt_stored_run *run = self->run;
    self->drawing = self->counts.scan;
    self->drawing.next_id = self->first_id;
    size_t size_bytes = nnt_selection_bytes(self->first_id, self->drawing.last_id);
    self->train_bits = nnt_region_alloc(region, size_bytes, 1);
    self->valid_bits = nnt_region_alloc(region, size_bytes, 1);
    self->quotas = nnt_region_alloc(region, self->drawing.classes + 1, sizeof *self->quotas);
    if (!self->train_bits || !self->valid_bits || !self->quotas)
        return nnt_fail_memory(err);
    NNT_TRY(set_quotas(self, err));

    self->key = nnt_random_mix_name(run->seed, "split");
    run->data.samples = 0;
    run->data.selection = (nnt_sample_selection){.last_id = self->drawing.last_id,
                                                 .members = {self->train_bits, size_bytes}};
    run->valid = run->data;
    run->valid.selection.members.data = self->valid_bits;
    return 0;
}

static int begin_counting(splitter *self, nnt_call *call, nnt_store *store, nnt_error *err)
{
    nnt_stored_source *data = &self->run->data;
    nnt_stored_dataset dataset;
    NNT_TRY(nnt_store_dataset_get_by_id(store, call->user, data->dataset, &call->region, &dataset,
                                        err));
    NNT_TRY(check_size(data, dataset.samples, err));
    data->samples = dataset.samples;
    self->first_id = dataset.first_id;
    return nnt_class_counts_init(&self->counts, call, store, &dataset, err);
}

static int split_slice(nnt_call *call, nnt_store *store, nnt_slice_output *output, nnt_error *err)
{
    (void)output;
    splitter *self = call->context;
    if (!self->counts.samples)
        NNT_TRY(begin_counting(self, call, store, err));
    if (!nnt_label_scan_is_over(&self->counts.scan)) {
        NNT_TRY(nnt_class_counts_advance(&self->counts, store, err));
        return NNT_SLICE_MORE;
    }
    if (!self->quotas)
        NNT_TRY(begin_drawing(self, &call->region, err));
    NNT_TRY(nnt_label_scan_advance(&self->drawing, store, draw_sample, self, err));
    if (!nnt_label_scan_is_over(&self->drawing))
        return NNT_SLICE_MORE;
    if (!self->run->data.samples || !self->run->valid.samples)
        return nnt_fail(err, -ENODATA, "samples of \"%s\" were removed while it was being split",
                        self->run->data.name);
    return NNT_SLICE_LAST;
}

static void on_split(nnt_call *call)
{
    const splitter *self = call->context;
    call->context = self->run;
    self->next(call);
}

void nnt_run_split(nnt_call *call, nnt_call_fn *next)
{
    nnt_stored_run *run = call->context;
    double share = call->request->train->valid_split;
    nnt_error err;
    if (!run->data.dataset) {
        if (split_generated(run, share, &err) < 0)
            nnt_call_fail(call, &err);
        else
            next(call);
        return;
    }
    splitter *self = nnt_region_alloc(&call->region, 1, sizeof *self);
    if (!self) {
        nnt_call_refuse(call, -ENOMEM, "out of memory");
        return;
    }
    *self = (splitter){.run = run, .next = next, .share = share};
    call->context = self;
    static const nnt_sliced_work work = {.slice = split_slice};
    nnt_call_in_slices(call, &work, on_split);
}
