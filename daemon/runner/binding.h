/* Which field of a stored dataset feeds each of a model's inputs and labels. */
#pragma once

#include "daemon/runner/classes.h"

/* Where one slot's values lie in a record. */
typedef struct {
    const Nnt__Pb__Field *field;
    size_t offset_bytes;
    size_t count;
    bool class_numbers;       /* The field has a number for each label, rather than a row. */
    const nnt_class_map *map; /* NULL if its numbers are the job's. */
} nnt_binding;

/* `bindings` has room for each input and label, and is filled by slot. */
int nnt_bind_fields(const Nnt__Pb__JobData *spec, const nnt_model *model, nnt_binding *bindings,
                    size_t *record_bytes, nnt_error *err);
