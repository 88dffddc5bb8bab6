/* The options that say how images and tables become samples. */
#pragma once

#include "client/nntctl/command.h"

extern const ctl_option ctl_option_shape, ctl_option_resize, ctl_option_label, ctl_option_columns,
    ctl_option_ignore, ctl_option_group, ctl_option_window, ctl_option_stride, ctl_option_separator,
    ctl_option_decimal, ctl_option_encoding, ctl_option_classes, ctl_option_standardise,
    ctl_option_standardize, ctl_option_mean, ctl_option_deviation, ctl_option_std;

/* For any command that reads inputs. */
#define CTL_INPUT_OPTIONS                                                                          \
    &ctl_option_shape, &ctl_option_resize, &ctl_option_columns, &ctl_option_ignore,                \
        &ctl_option_group, &ctl_option_window, &ctl_option_stride, &ctl_option_separator,          \
        &ctl_option_decimal, &ctl_option_encoding

/* For those that read labels too. */
#define CTL_READING_OPTIONS &ctl_option_label, &ctl_option_classes, CTL_INPUT_OPTIONS

/* For those that make training data. */
#define CTL_STANDARDISING_OPTIONS                                                                  \
    &ctl_option_standardise, &ctl_option_standardize, &ctl_option_mean, &ctl_option_deviation,     \
        &ctl_option_std
