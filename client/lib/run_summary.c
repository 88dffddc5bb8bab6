/* Makes an nnt_run_summary of a RunSummary. */
#include "client/lib/run_summary.h"

#include <math.h>

static bool fill_summary(nnt_region *region, const void *message, void *info)
{
    (void)region;
    const Nnt__Pb__RunSummary *summary = message;
    *(nnt_run_summary *)info = (nnt_run_summary){
        .n_settings = summary->n_settings,
        .settings = (const char **)summary->settings,
        .epochs = summary->epochs,
        .validated = summary->validated,
        .final_loss = summary->has_final_loss ? summary->final_loss : NAN,
        .final_accuracy = summary->has_final_accuracy ? summary->final_accuracy : NAN,
        .best_loss = summary->has_best_loss ? summary->best_loss : NAN,
        .best_accuracy = summary->has_best_accuracy ? summary->best_accuracy : NAN,
    };
    return true;
}

const nnt_result_type nnt_run_summary_result = {sizeof(nnt_run_summary), fill_summary,
                                                NNT_REPLY_NONE};
