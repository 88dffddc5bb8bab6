/* The options that say how images and tables become samples. */
#pragma once

#include "client/lib/options.h"

/* Each is as the user wrote it, or NULL or 0. A reader refuses those that are not for it. */
typedef struct {
    const char *classes; /* Names with commas between them, in the order of their numbers. */
    bool standardise;    /* By the data's own mean and deviation. */
    const char *mean;    /* One number, or one for each channel or column. */
    const char *deviation;

    const char *shape; /* Of an image: C:H:W. */
    const char *resize;

    const char *label; /* These three name columns, with commas between them. */
    const char *columns;
    const char *ignore;
    const char *group;
    uint32_t window;
    uint32_t stride;
    const char *separator;
    const char *decimal;
    const char *encoding;
} nnt_reading;

/* Rows of an option table that fill an nnt_reading. */
// clang-format off
#define NNT_READING_OPTIONS(reading) \
    {"classes", nnt_option_text, &(reading).classes, NULL}, \
    {"standardise", nnt_option_bool, &(reading).standardise, NULL}, \
    {"mean", nnt_option_text, &(reading).mean, NULL}, \
    {"deviation", nnt_option_text, &(reading).deviation, NULL}, \
    {"shape", nnt_option_text, &(reading).shape, NULL}, \
    {"resize", nnt_option_text, &(reading).resize, NULL}, \
    {"label", nnt_option_text, &(reading).label, NULL}, \
    {"columns", nnt_option_text, &(reading).columns, NULL}, \
    {"ignore", nnt_option_text, &(reading).ignore, NULL}, \
    {"group", nnt_option_text, &(reading).group, NULL}, \
    {"window", nnt_option_positive_u32, &(reading).window, NULL}, \
    {"stride", nnt_option_positive_u32, &(reading).stride, NULL}, \
    {"separator", nnt_option_text, &(reading).separator, NULL}, \
    {"decimal", nnt_option_text, &(reading).decimal, NULL}, \
    {"encoding", nnt_option_text, &(reading).encoding, NULL}
// clang-format on
