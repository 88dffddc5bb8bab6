/* The roles that clients play, and what they find in the daemon at the start. */
#pragma once

#include "tests/soak/crowd.h"

/* Models. The first two are those of known.h, and only one client writes the second. */
#define SOAK_FIXED "fixed"
#define SOAK_CHANGING "changing"
#define SOAK_UNTRAINED "untrained"

/* Datasets, and the files of two of them in the state folder. */
#define SOAK_JOURNAL "journal"
#define SOAK_JOURNAL_FILE "/datasets/1"
#define SOAK_CAPPED "capped"
#define SOAK_LONG_DATA "long"
#define SOAK_LONG_DATA_FILE "/datasets/3"
#define SOAK_SHORT_DATA "short"

enum {
    SOAK_N_DATASETS = 4,
    SOAK_JOURNAL_VALUES = 8, /* The float32 inputs of a sample there, which has no label. */
};

/* appenders.c */
extern const soak_role soak_appender;
extern const soak_role soak_capped_appender;
void soak_prepare_journal(soak_crowd *crowd);
void soak_audit_journal(soak_crowd *crowd);

/* askers.c */
extern const soak_role soak_asker;
extern const soak_role soak_bulk_asker;

/* keepers.c */
extern const soak_role soak_keeper;
extern const soak_role soak_replacer;
void soak_prepare_models(soak_crowd *crowd);

/* trainers.c */
extern const soak_role soak_trainer;
extern const soak_role soak_long_trainer;
extern const soak_role soak_background_trainer;
extern const soak_role soak_watcher;
void soak_prepare_training(soak_crowd *crowd);

/* rude.c */
extern const soak_role soak_quitter;
extern const soak_role soak_deaf;
