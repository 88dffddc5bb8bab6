/* A file of TensorBoard's events. It only ever grows, by whole events, since a TensorBoard that is
 * running reads on from where it stopped. */
#pragma once

#include "base/alloc.h"
#include "base/error.h"
#include "proto/tensorboard.pb-c.h"

typedef struct nnt_event_file nnt_event_file;

typedef void (*nnt_event_handler)(void *context, const Nnt__Tb__Event *event);

/* Makes or opens the file, locks it, and shows `handle` the events that it has. Cuts off whatever
 * follows the last sound one, as a power cut may leave. Borrows `path` until the file is freed. */
int nnt_event_file_open(const char *path, nnt_event_handler handle, void *context,
                        nnt_event_file **file, nnt_error *err);

/* Readers see the event at once. */
int nnt_event_file_append(nnt_event_file *file, const Nnt__Tb__Event *event, nnt_error *err);

int nnt_event_file_sync(nnt_event_file *file, nnt_error *err);
void nnt_event_file_free(nnt_event_file *file);

NNT_DEFINE_AUTO(nnt_event_file, nnt_event_file_free)

/* TensorBoard refuses an event with a string that is not UTF-8. This replaces each stray byte by an
 * underscore, and returns `text`. It returns NULL for NULL, or if memory runs out. */
char *nnt_event_text(char *text);
