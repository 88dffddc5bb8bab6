/* The samples that a job may still read. The store keeps the set in shared memory, and takes a
 * sample out before it erases the record. So a runner that finds a sample in the set after reading
 * it has read it whole. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* 32 bits, since those need no lock on any CPU. */
typedef _Atomic uint32_t nnt_sample_word;

enum {
    NNT_SAMPLES_PER_WORD = 32
};

typedef struct {
    uint64_t first_id;     /* Of bit 0. */
    uint64_t first_record; /* Where that sample lies in the record file. */
    uint64_t n_bits;
    nnt_sample_word exhausted; /* Set once no bit is. */
    nnt_sample_word words[];
} nnt_sample_set;

static inline size_t nnt_sample_set_words(uint64_t n_bits)
{
    return (size_t)((n_bits + NNT_SAMPLES_PER_WORD - 1) / NNT_SAMPLES_PER_WORD);
}

static inline size_t nnt_sample_set_bytes(uint64_t n_bits)
{
    return sizeof(nnt_sample_set) + nnt_sample_set_words(n_bits) * sizeof(nnt_sample_word);
}

static inline uint32_t nnt_sample_mask(uint64_t bit)
{
    return UINT32_C(1) << (bit % NNT_SAMPLES_PER_WORD);
}

static inline bool nnt_sample_set_has(const nnt_sample_set *set, uint64_t bit)
{
    return set->words[bit / NNT_SAMPLES_PER_WORD] & nnt_sample_mask(bit);
}
