/* Counts classes, and answers the request for that. Nothing is cached, so the counts are right
 * whatever was added or removed. */
#include "daemon/class_counts.h"

#include "daemon/preprocessing.h"
#include "daemon/requests.h"
#include "daemon/sliced_call.h"
#include "proto/message.h"

enum {
    FEW_CLASSES = 20
};

/* Targets of 0 and 1, or several that are one-hot, are classes whatever the table says. */
static bool holds_quantities(const Nnt__Pb__Preprocessing *known, size_t classes)
{
    const Nnt__Pb__TableReading *table = known ? known->table : NULL;
    return table && table->real_labels && table->n_labels <= 1 && classes > 2;
}

int nnt_class_counts_init(nnt_class_counts *counts, nnt_call *call, nnt_store *store,
                          const nnt_stored_dataset *dataset, nnt_error *err)
{
    Nnt__Pb__Preprocessing *known;
    NNT_TRY(nnt_dataset_preprocessing(store, call->user, dataset->id, &call->region, &known, err));
    counts->scan = nnt_label_scan_of(call->user, dataset);
    if (holds_quantities(known, counts->scan.classes))
        counts->scan.classes = 0;
    counts->samples =
        nnt_region_alloc(&call->region, counts->scan.classes + 1, sizeof *counts->samples);
    return counts->samples ? 0 : nnt_fail_memory(err);
}

static void count_sample(void *context, uint64_t id, size_t class_number)
{
    (void)id;
    nnt_class_counts *counts = context;
    counts->samples[class_number]++;
}

int nnt_class_counts_advance(nnt_class_counts *counts, nnt_store *store, nnt_error *err)
{
    if (counts->scan.classes)
        return nnt_label_scan_advance(&counts->scan, store, count_sample, counts, err);
    counts->scan.next_id = counts->scan.last_id + 1;
    return 0;
}

bool nnt_class_counts_are_scattered(const nnt_class_counts *counts)
{
    uint64_t samples = 0;
    size_t present = 0;
    for (size_t i = 0; i < counts->scan.classes; i++) {
        samples += counts->samples[i];
        present += counts->samples[i] > 0;
    }
    return present > FEW_CLASSES && present > samples / 2;
}

static int begin_counting(nnt_call *call, nnt_store *store, nnt_error *err)
{
    const char *name = call->request->dataset_classes->name;
    NNT_TRY(nnt_request_check_name("dataset", name, err));
    nnt_stored_dataset dataset;
    NNT_TRY(nnt_store_dataset_get(store, call->user, name, &call->region, &dataset, err));
    call->context = nnt_region_alloc(&call->region, 1, sizeof(nnt_class_counts));
    if (!call->context)
        return nnt_fail_memory(err);
    return nnt_class_counts_init(call->context, call, store, &dataset, err);
}

static int count_slice(nnt_call *call, nnt_store *store, nnt_slice_output *output, nnt_error *err)
{
    (void)output;
    if (!call->context)
        NNT_TRY(begin_counting(call, store, err));
    nnt_class_counts *counts = call->context;
    NNT_TRY(nnt_class_counts_advance(counts, store, err));
    return nnt_label_scan_is_over(&counts->scan) ? NNT_SLICE_LAST : NNT_SLICE_MORE;
}

static void reply_with_counts(nnt_call *call)
{
    const nnt_class_counts *counts = call->context;
    Nnt__Pb__ClassCounts body = NNT__PB__CLASS_COUNTS__INIT;
    body.n_samples = counts->scan.classes;
    body.samples = counts->samples;
    NNT_PB_SET(&body, scattered, nnt_class_counts_are_scattered(counts));
    call->reply.body_case = NNT__PB__REPLY__BODY_CLASS_COUNTS;
    call->reply.class_counts = &body;
    nnt_call_finish(call);
}

void nnt_start_dataset_classes(nnt_call *call)
{
    static const nnt_sliced_work work = {.slice = count_slice};
    nnt_call_in_slices(call, &work, reply_with_counts);
}
