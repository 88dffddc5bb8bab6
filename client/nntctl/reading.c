/* Defines the options that say how images and tables become samples. */
#include "client/nntctl/reading.h"

const ctl_option ctl_option_shape = {
    .name = "shape",
    .type = CTL_TEXT,
    .value_name = "C:H:W",
    .help = "the size that images are brought to (the model's input)",
    .key = "shape",
};

const ctl_option ctl_option_resize = {
    .name = "resize",
    .type = CTL_TEXT,
    .value_name = "HOW",
    .help = "stretch images to that size (the default), or crop their middle",
    .key = "resize",
};

const ctl_option ctl_option_label = {
    .name = "label",
    .type = CTL_TEXT,
    .value_name = "NAME,...",
    .help = "the columns of a table that hold its labels",
    .key = "label",
};

const ctl_option ctl_option_columns = {
    .name = "columns",
    .type = CTL_TEXT,
    .value_name = "NAME,...",
    .help = "the columns that are inputs (all the others)",
    .key = "columns",
};

const ctl_option ctl_option_ignore = {
    .name = "ignore",
    .type = CTL_TEXT,
    .value_name = "NAME,...",
    .help = "columns to leave out",
    .key = "ignore",
};

const ctl_option ctl_option_group = {
    .name = "group",
    .type = CTL_TEXT,
    .value_name = "NAME",
    .help = "no window spans a change in this column",
    .key = "group",
};

const ctl_option ctl_option_window = {
    .name = "window",
    .type = CTL_COUNT,
    .value_name = "ROWS",
    .help = "make each sample a sequence of this many rows",
    .key = "window",
};

const ctl_option ctl_option_stride = {
    .name = "stride",
    .type = CTL_COUNT,
    .value_name = "ROWS",
    .help = "from the start of one window to that of the next",
    .key = "stride",
};

const ctl_option ctl_option_separator = {
    .name = "separator",
    .type = CTL_TEXT,
    .value_name = "CHAR",
    .help = "between the cells of a table (found out)",
    .key = "separator",
};

const ctl_option ctl_option_decimal = {
    .name = "decimal",
    .type = CTL_TEXT,
    .value_name = "CHAR",
    .help = "the decimal mark of a table (found out)",
    .key = "decimal",
};

const ctl_option ctl_option_encoding = {
    .name = "encoding",
    .type = CTL_TEXT,
    .value_name = "NAME",
    .help = "of a table's text, such as windows-1250 (found out)",
    .key = "encoding",
};

const ctl_option ctl_option_classes = {
    .name = "classes",
    .type = CTL_TEXT,
    .value_name = "NAME,...",
    .help = "the names of the classes, in the order of their numbers",
    .key = "classes",
};

const ctl_option ctl_option_standardise = {
    .name = "standardise",
    .help = "give each channel or column mean 0 and deviation 1",
    .key = "standardise",
};

const ctl_option ctl_option_standardize = {
    .name = "standardize",
    .help = "the same as --standardise",
    .key = "standardise",
};

const ctl_option ctl_option_mean = {
    .name = "mean",
    .type = CTL_TEXT,
    .value_name = "X,...",
    .help = "subtract this: one number, or one for each channel or column",
    .key = "mean",
};

const ctl_option ctl_option_deviation = {
    .name = "deviation",
    .type = CTL_TEXT,
    .value_name = "X,...",
    .help = "and then divide by this",
    .key = "deviation",
};

const ctl_option ctl_option_std = {
    .name = "std",
    .type = CTL_TEXT,
    .value_name = "X,...",
    .help = "the same as --deviation",
    .key = "deviation",
};
