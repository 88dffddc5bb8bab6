/* Tells clients about runs: the stored record, with whatever is newer in memory laid over it. */
#pragma once

#include "daemon/run.h"

typedef enum {
    NNT_REPORT_SUMMARY,    /* One reply, without epochs. */
    NNT_REPORT_END,        /* The same, once the run has ended. */
    NNT_REPORT_EPOCHS,     /* As many replies as its epochs need. */
    NNT_REPORT_EACH_CHANGE /* The same, and more until the run has ended. */
} nnt_report_kind;

/* Takes over the call, with its context. */
void nnt_run_report(nnt_call *call, uint64_t id, nnt_report_kind kind);

/* Brings a message that was made from a record up to date. It then borrows from the live run. */
void nnt_run_overlay(const nnt_call *call, Nnt__Pb__Run *message, nnt_region *region);

/* For a run that is not live: fails, saying whether it has ended or never was. */
int nnt_run_fail_absent(nnt_call *call, nnt_store *store, uint64_t id, nnt_error *err);
