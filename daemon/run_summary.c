/* Makes a RunSummary of a run's request and its epochs. */
#include "daemon/run_summary.h"

#include <inttypes.h>

#include "storage/run_summary.h"

enum {
    MAX_OTHER_SETTINGS = 8 /* Those that are fields of the request. */
};

/* Spelled as the options of nnt_train(). */
static bool list_settings(const Nnt__Pb__Train *request, const nnt_stored_run *run,
                          nnt_region *region, Nnt__Pb__RunSummary *summary)
{
    char **words =
        nnt_region_alloc(region, request->n_settings + MAX_OTHER_SETTINGS, sizeof *words);
    if (!words)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < request->n_settings; i++)
        words[count++] = nnt_region_format(region, "%s", request->settings[i]);
    if (request->has_steps)
        words[count++] = nnt_region_format(region, "steps=%" PRIu64, request->steps);
    if (request->has_seed)
        words[count++] = nnt_region_format(region, "seed=%" PRIu64, request->seed);
    if (request->has_threads)
        words[count++] = nnt_region_format(region, "threads=%" PRIu32, request->threads);
    if (run->budget_bytes)
        words[count++] = nnt_region_format(region, "memory=%" PRIu64, run->budget_bytes);
    if (request->has_holdout)
        words[count++] = nnt_region_format(region, "holdout=%g", request->holdout);
    if (request->has_valid_split)
        words[count++] = nnt_region_format(region, "valid_split=%g", request->valid_split);
    if (request->valid)
        words[count++] = nnt_region_format(region, "valid=%s", run->valid.name);
    summary->settings = words;
    summary->n_settings = count;
    for (size_t i = 0; i < count; i++) {
        if (!words[i])
            return false;
    }
    return true;
}

int nnt_run_summarize(nnt_store *store, const nnt_stored_run *run, nnt_region *region,
                      Nnt__Pb__Run *message, nnt_error *err)
{
    NNT_AUTO_REGION scratch = {0};
    nnt_stored_run_summary stored;
    Nnt__Pb__Train *request;
    NNT_TRY(nnt_store_run_summarize(store, run, &scratch, &stored, err));
    NNT_TRY(nnt_pb_unpack(&scratch, &nnt__pb__train__descriptor, stored.request, &request, err));
    Nnt__Pb__RunSummary *summary = nnt_message_new(region, &nnt__pb__run_summary__descriptor);
    if (!summary || !list_settings(request, run, region, summary))
        return nnt_fail_memory(err);
    NNT_PB_SET(summary, epochs, stored.epochs);
    NNT_PB_SET(summary, validated, stored.validated);
    NNT_PB_SET(summary, final_loss, stored.final_loss);
    NNT_PB_SET(summary, final_accuracy, stored.final_accuracy);
    NNT_PB_SET(summary, best_loss, stored.best_loss);
    NNT_PB_SET(summary, best_accuracy, stored.best_accuracy);
    message->summary = summary;
    return 0;
}
