/* Checking what the daemon stores, and backing it up. Include <nnt/nnt.h>, which states the
 * conventions. */
#ifndef NNT_UPKEEP_H
#define NNT_UPKEEP_H

#include <nnt/client.h>

NNT_BEGIN_C

/* Later versions may add kinds. */
typedef enum nnt_damage_kind {
    NNT_DAMAGE_DATABASE = 1, /* Its own structures. This has no user, name or id. */
    NNT_DAMAGE_MODEL = 2,
    NNT_DAMAGE_CHECKPOINT = 3,
    NNT_DAMAGE_DATASET = 4,
    NNT_DAMAGE_SAMPLES = 5,
    NNT_DAMAGE_CACHE = 6, /* A model's file of frozen weights, which the check has deleted. */
    NNT_DAMAGE_RUN = 7,
} nnt_damage_kind;

/* Such as "checkpoint". The text is static. */
const char *nnt_damage_kind_string(nnt_damage_kind kind);

typedef struct nnt_damage_info {
    nnt_damage_kind kind;
    uint32_t user;    /* Its owner, or UINT32_MAX for a published model. */
    const char *name; /* Of the model or dataset that it is, or is part of. */
    uint64_t id;      /* Of the thing itself, or of the first of the samples. */
    uint64_t count;   /* Of the samples, whose ids follow one another; otherwise 1. */
    const char *problem;
    const char *remedy;
} nnt_damage_info;

typedef struct nnt_check_info {
    size_t n_damaged;
    nnt_damage_info **damaged;
    bool everyone; /* It covered all users and the database, as it does for an administrator. */
    /* How many were verified, damaged or not. */
    uint64_t models;
    uint64_t checkpoints;
    uint64_t datasets;
    uint64_t samples;
} nnt_check_info;

/* Reads and verifies all that the caller has stored. Finding damage is not a failure. */
int nnt_check(nnt_client *client, nnt_check_info **check, nnt_error *err);

typedef struct nnt_backup_info {
    uint64_t files;
    uint64_t size_bytes;
} nnt_backup_info;

/* Copies the daemon's whole state, as it is at the call, to a new folder that nntd can use as its
 * state folder. That appears whole and synced, or not at all. Fails with -EEXIST if the name is
 * taken, and with -EPERM unless the caller is root or the daemon's own user. */
int nnt_backup(nnt_client *client, const char *folder, nnt_backup_info **backup, nnt_error *err);

NNT_END_C

#endif
