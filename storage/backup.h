/* A backup: the state folder's files as they stood at one moment, read a piece at a time with any
 * other calls in between. What is removed meanwhile is erased once it has been copied. */
#pragma once

#include "storage/store.h"

enum {
    NNT_BACKUP_PIECE_BYTES = 256 << 10
};

typedef struct nnt_store_backup nnt_store_backup;

/* Each file comes whole and in order, the database first. */
typedef struct {
    uint64_t dataset; /* Whose records these are, or 0 for the database. */
    nnt_blob bytes;   /* Valid until the next call. */
} nnt_backup_piece;

int nnt_store_backup_new(nnt_store *store, nnt_store_backup **out, nnt_error *err);
void nnt_store_backup_free(nnt_store_backup *backup);

/* Returns 1 with a piece, or 0 at the end. */
int nnt_store_backup_read(nnt_store_backup *backup, nnt_backup_piece *piece, nnt_error *err);
