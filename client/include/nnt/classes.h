/* Figures for each class. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_CLASSES_H
#define NNT_CLASSES_H

#include <nnt/client.h>

NNT_BEGIN_C

typedef struct nnt_class_count {
    size_t number;
    const char *name; /* Empty if it has none. */
    uint64_t samples;
} nnt_class_count;

typedef struct nnt_class_count_list {
    size_t count;
    nnt_class_count **items; /* In order of number: those that have samples or a name. */
} nnt_class_count_list;

/* Counts the samples of each class of a stored dataset, by reading its first label. The list is
 * empty unless every sample's is a class number, below 65,536, or a one-hot row. */
int nnt_dataset_count_classes(nnt_client *client, const char *name, nnt_class_count_list **classes,
                              nnt_error *err);

/* It counts labels, of which a sample may have many. Those that are ignored are left out. */
typedef struct nnt_class_score {
    size_t number;
    const char *name;   /* Empty if it has none. */
    uint64_t support;   /* Labels of this class. */
    uint64_t predicted; /* Predictions of it. */
    uint64_t correct;   /* Both at once. */
    double precision;   /* correct / predicted. Each of these three is 0 if `correct` is. */
    double recall;      /* correct / support */
    double f1;
} nnt_class_score;

/* Part of the nnt_score from nnt_eval(). */
typedef struct nnt_class_report {
    size_t count;
    nnt_class_score **items; /* Every class, by its number. */
    /* confusion[label * count + prediction], or NULL if there are more than 256 classes. */
    const uint64_t *confusion;
} nnt_class_report;

NNT_END_C

#endif
