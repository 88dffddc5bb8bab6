/* Class numbers belong to a dataset, so a job relates each dataset's to its own by their names. */
#pragma once

#include "engine/model/model.h"
#include "proto/preprocessing.pb-c.h"

/* How many classes the model's first label tells apart. One output tells two. */
size_t nnt_model_class_room(const nnt_model *model);

/* Adds those of `data`'s classes that `job` lacks, so that no number changes. Returns 1, or 0 with
 * nothing changed if there would be more than `room`. The names stay borrowed. */
int nnt_classes_extend(Nnt__Pb__Preprocessing *job, const Nnt__Pb__Preprocessing *data, size_t room,
                       nnt_region *region, nnt_error *err);

int nnt_classes_fail_room(size_t classes, size_t room, nnt_error *err);

/* The job's number for each of a dataset's classes. */
typedef struct {
    const Nnt__Pb__Preprocessing *of;
    uint32_t *numbers; /* NULL if each keeps its own. The caller frees it. */
} nnt_class_map;

/* A class that the job lacks is an error only once a sample has it. */
int nnt_class_map_init(nnt_class_map *map, const Nnt__Pb__Preprocessing *job,
                       const Nnt__Pb__Preprocessing *data, size_t room, nnt_error *err);

/* These two need `numbers`. */
int nnt_class_map_apply(const nnt_class_map *map, float *number, nnt_error *err);
bool nnt_class_map_covers(const nnt_class_map *map, double least, double most);
