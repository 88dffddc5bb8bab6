/* Square dense models whose weights follow from a version number, so that every answer is known
 * exactly and shows which weights gave it. Versions count from 1. */
#pragma once

#include "tests/soak/crowd.h"

enum {
    SOAK_NARROW = 64,
    SOAK_WIDE = 576, /* Its checkpoint has several chunks, and takes more than one transaction. */
};

/* Writes the description that soak_known_add() needs. */
void soak_known_describe(nnt_test_daemon *daemon);

int soak_known_add(soak_client *client, const char *model, size_t width, unsigned version,
                   nnt_error *err);
int soak_known_replace(soak_client *client, const char *model, size_t width, unsigned version,
                       nnt_error *err);

/* Each gives the version that it met, and fails unless all that it got is of that version. */
int soak_known_read(soak_client *client, const char *model, size_t width, unsigned *version,
                    nnt_error *err);
int soak_known_export(soak_client *client, const char *model, size_t width, unsigned *version,
                      nnt_error *err);
int soak_known_infer(soak_client *client, const char *model, size_t width, size_t samples,
                     unsigned *version, nnt_error *err);

/* Exports the weights of any model, and expects exactly `size_bytes` of them. */
int soak_export(soak_client *client, const char *model, void *data, size_t size_bytes,
                nnt_error *err);
