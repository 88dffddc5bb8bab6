/* Finds the mean and deviation of each channel or column: given, known or measured. */
#pragma once

#include "client/lib/data/source.h"

typedef struct nnt_standardiser nnt_standardiser;

/* What has figures of its own in a sample. */
typedef struct {
    const char *noun; /* For messages: "channel" or "column". */
    size_t count;
    uint64_t stride; /* As in the Standardisation message. */
    float scale;     /* The field's, which the scale option overrides. */
} nnt_standardised_parts;

/* Takes the mean and deviation options, or else the figures that `options` know, or else, with the
 * standardise option, prepares to measure them. */
int nnt_standardiser_new(const nnt_source_options *options, const nnt_standardised_parts *parts,
                         nnt_standardiser **standardiser, nnt_error *err);
void nnt_standardiser_free(nnt_standardiser *standardiser);
NNT_DEFINE_AUTO(nnt_standardiser, nnt_standardiser_free)

/* Whether it must be shown all the values before it is settled. */
bool nnt_standardiser_measures(const nnt_standardiser *standardiser);

/* Notes a value as it is stored, before scaling, that came `times` times. */
void nnt_standardiser_add(nnt_standardiser *standardiser, size_t part, double value,
                          uint64_t times);

/* Sets `out->standardisation`, to NULL or to what lasts as long as `standardiser`. A part that
 * never varies gets a deviation of 1. */
void nnt_standardiser_settle(nnt_standardiser *standardiser, Nnt__Pb__Preprocessing *out);
