/* A small set of ids, each counted as often as it was added. Zero-initialise it to start. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

typedef struct {
    uint64_t *ids;
    size_t count;
    size_t capacity;
} nnt_id_set;

int nnt_id_set_add(nnt_id_set *set, uint64_t id, nnt_error *err);
void nnt_id_set_remove(nnt_id_set *set, uint64_t id);
bool nnt_id_set_has(const nnt_id_set *set, uint64_t id);
void nnt_id_set_clear(nnt_id_set *set);
