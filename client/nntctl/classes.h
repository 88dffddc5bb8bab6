/* Shows figures for each class: a dataset's counts, and an evaluation's report. */
#pragma once

#include "base/alloc.h"
#include "client/nntctl/json.h"

NNT_DEFINE_AUTO(nnt_class_count_list, nnt_free)

/* `*counts` stays NULL if the daemon is too old to count. The functions below accept that. */
int ctl_count_classes(nnt_client *client, const char *dataset, nnt_class_count_list **counts,
                      nnt_error *err);

/* These two return `object`, extended. */
json_t *ctl_json_with_class_counts(json_t *object, const nnt_class_count_list *counts);
json_t *ctl_json_with_class_report(json_t *object, const nnt_class_report *report);

/* Each prints an empty line first, or nothing at all for NULL. */
void ctl_say_class_counts(const nnt_class_count_list *counts);
void ctl_say_class_report(const nnt_class_report *report);
