/* The swap file, and the thread that moves data while the pool computes. The file has no name, so
 * nothing is left of it however the process ends, and its data bypasses the page cache, or swapping
 * would free nothing. */
#pragma once

#include "engine/plan/agenda.h"

typedef struct nnt_swap nnt_swap;

typedef struct {
    uint64_t read_bytes;
    uint64_t written_bytes;
    double stalled_seconds;
} nnt_swap_traffic;

int nnt_swap_new(const char *folder, nnt_swap **out, nnt_error *err);
void nnt_swap_free(nnt_swap *swap);

/* Whether files in this folder live in RAM. */
bool nnt_folder_is_in_memory(const char *folder);

/* Claims the disk space now, so that a full disk is met before any work. New bytes read as zeros.
 */
int nnt_swap_reserve(nnt_swap *swap, uint64_t size_bytes, nnt_error *err);

/* Gives back the space of a range that will not be used, where the file system can. */
void nnt_swap_release(nnt_swap *swap, uint64_t file_offset, uint64_t size_bytes);

/* Added to an offset, it names a place in the cache file rather than the swap file. */
#define NNT_IN_CACHE ((uint64_t)1 << 63)

/* Takes over a cache file, in place of any before it. No transfer may be under way. */
void nnt_swap_take_cache(nnt_swap *swap, int fd);

/* Queues a transfer of whole pages, waiting only if the queue is full. Returns its ticket. */
uint64_t nnt_swap_start(nnt_swap *swap, bool write, void *memory, size_t size_bytes,
                        uint64_t file_offset);

/* Waits for a transfer and all before it; UINT64_MAX waits for all. A failure is permanent. */
int nnt_swap_wait(nnt_swap *swap, uint64_t ticket, nnt_error *err);

nnt_swap_traffic nnt_swap_totals(const nnt_swap *swap);
