/* How files became samples. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_PREPROCESSING_H
#define NNT_PREPROCESSING_H

#include <nnt/common.h>
#include <stddef.h>

NNT_BEGIN_C

/* It lies within other structs, and so never grows; `settings` may gain keys. */
typedef struct nnt_preprocessing_info {
    size_t n_classes;
    const char **classes; /* The names of the class numbers, from 0. */
    size_t n_settings;
    /* KEY=VALUE, ending with NULL. A list has commas between its items. Those that apply of:
     *   mean, deviation                        the daemon standardises the first input by these
     *   shape, resize                          of images
     *   columns, label, window, stride, group  of tables */
    const char **settings;
} nnt_preprocessing_info;

NNT_END_C

#endif
