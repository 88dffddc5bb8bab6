/* Class numbers belong to a dataset, so a job relates each dataset's to its own by their names. */
#pragma once

#include "engine/model/model.h"
#include "proto/job_data.pb-c.h"

/* How many classes the model's first label tells apart. One output tells two. */
size_t nnt_model_class_room(const nnt_model *model);

/* Adds those of `data`'s classes that `job` lacks, so that no number changes. Returns 1, or 0 with
 * nothing changed if there would be more than `room`. The names stay borrowed. */
int nnt_classes_extend(Nnt__Pb__Preprocessing *job, const Nnt__Pb__Preprocessing *data, size_t room,
                       nnt_region *region, nnt_error *err);

/* Names the job's N outputs "1" to "N", if it has no names and a table's labels are those numbers.
 */
int nnt_classes_count_from_one(Nnt__Pb__Preprocessing *job, const Nnt__Pb__JobData *data,
                               nnt_model *model, nnt_error *err);

int nnt_classes_fail_room(size_t classes, size_t room, nnt_error *err);

/* The job's number for each of a dataset's classes. */
typedef struct {
    const Nnt__Pb__Preprocessing *of;
    uint32_t *numbers;    /* NULL if each keeps its own. The caller frees it. */
    bool counts_from_one; /* In place of `numbers`: 1 to N are the job's classes of those names. */
} nnt_class_map;

/* A class that the job lacks is an error only once a sample has it. */
int nnt_class_map_init(nnt_class_map *map, const Nnt__Pb__Preprocessing *job,
                       const Nnt__Pb__Preprocessing *data, size_t room, nnt_error *err);

/* These two need `numbers` or `counts_from_one`. */
int nnt_class_map_apply(const nnt_class_map *map, float *number, nnt_error *err);
bool nnt_class_map_covers(const nnt_class_map *map, double least, double most);
