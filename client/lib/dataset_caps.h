/* The options that cap a dataset. */
#pragma once

#include "client/lib/options.h"

/* Each fills a uint64_t, with 0 for "none". */
nnt_option_parser nnt_option_max_samples;
nnt_option_parser nnt_option_max_bytes;
nnt_option_parser nnt_option_max_age;

/* Rows of an option table that fill a DatasetCaps. */
// clang-format off
#define NNT_CAPS_OPTIONS(caps) \
    {"max_samples", nnt_option_max_samples, &(caps).max_samples, &(caps).has_max_samples}, \
    {"max_bytes", nnt_option_max_bytes, &(caps).max_bytes, &(caps).has_max_bytes}, \
    {"max_age", nnt_option_max_age, &(caps).max_age_ms, &(caps).has_max_age_ms}
// clang-format on
