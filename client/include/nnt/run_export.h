/* A run's figures, for other tools. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_RUN_EXPORT_H
#define NNT_RUN_EXPORT_H

#include <nnt/run.h>

NNT_BEGIN_C

/* What an export added to its event file. */
typedef struct nnt_events_info {
    const char *file;
    uint64_t epochs;
    uint64_t checkpoints; /* Each has a histogram of every weight. */
} nnt_events_info;

/* Writes the run's curves, the histograms of its checkpoints and its model's graph to an event
 * file in `folder`, which is made if need be. If the run was exported there before, only what is
 * new is added. If another run was, this one goes in the sub-folder run-ID. Options:
 *   follow=true       go on until the run ends, however it ends, and record its progress too
 *   histograms=false  leave those out, and so read no weights
 * While it follows, `callback`, which may be NULL, is called as nnt_run_watch() would call it.
 * Fails with -EBUSY while another export writes the same file. */
int nnt_run_export_tensorboard(nnt_client *client, uint64_t id, const char *folder,
                               nnt_options options, nnt_run_callback callback, void *context,
                               nnt_events_info **events, nnt_error *err);

/* These write CSV: a header, and a row for each finished epoch. The first replaces the file
 * atomically. The second writes to a blocking descriptor, and leaves it open. */
int nnt_run_export_csv(nnt_client *client, uint64_t id, const char *path, nnt_error *err);
int nnt_run_write_csv(nnt_client *client, uint64_t id, int fd, nnt_error *err);

NNT_END_C

#endif
