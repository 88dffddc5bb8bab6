/* Counts classes, and answers the request for that. Nothing is cached, so the counts are right
 * whatever was added or removed. */
#include "daemon/class_counts.h"

#include "daemon/connection.h"
#include "daemon/preprocessing.h"
#include "daemon/requests.h"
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

void nnt_call_scan_on(nnt_call *call, nnt_call_work_fn *work, nnt_call_fn *next)
{
    if (nnt_connection_has_ended(call->connection))
        nnt_call_refuse(call, -ECANCELED, "the client has gone");
    else
        nnt_call_store(call, work, next);
}

static int count_more(nnt_call *call, nnt_store *store, nnt_error *err)
{
    return nnt_class_counts_advance(call->context, store, err);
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
    NNT_TRY(nnt_class_counts_init(call->context, call, store, &dataset, err));
    return count_more(call, store, err);
}

static void reply_when_counted(nnt_call *call)
{
    const nnt_class_counts *counts = call->context;
    if (!nnt_label_scan_is_over(&counts->scan)) {
        nnt_call_scan_on(call, count_more, reply_when_counted);
        return;
    }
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
    nnt_call_store(call, begin_counting, reply_when_counted);
}
