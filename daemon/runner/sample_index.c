/* Finds the nth sample of a set by counting bits. */
#include "daemon/runner/sample_index.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/checked.h"
#include "engine/graph/random.h"
#include "storage/sample_set.h"

enum {
    WORDS_PER_GROUP = 16,
    STAND_IN_DRAWS = 32,
};

struct nnt_sample_index {
    const nnt_sample_set *live;
    size_t live_bytes;
    size_t n_words;
    uint32_t *members; /* The set at the start, so that a removal renumbers no other sample. */
    uint64_t *members_before; /* For each group of words. */
    size_t n_groups;
    uint64_t n_members;
};

static int copy_members(nnt_sample_index *index, nnt_error *err)
{
    index->n_words = nnt_sample_set_words(index->live->n_bits);
    index->n_groups = nnt_div_up(index->n_words, WORDS_PER_GROUP);
    index->members = nnt_calloc(index->n_words, sizeof *index->members);
    index->members_before = nnt_calloc(index->n_groups, sizeof *index->members_before);
    if (!index->members || !index->members_before)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < index->n_words; i++) {
        if (i % WORDS_PER_GROUP == 0)
            index->members_before[i / WORDS_PER_GROUP] = index->n_members;
        index->members[i] = index->live->words[i];
        index->n_members += (uint64_t)__builtin_popcount(index->members[i]);
    }
    return 0;
}

int nnt_sample_index_new(int fd, nnt_sample_index **out, nnt_error *err)
{
    NNT_AUTO(nnt_sample_index) index = nnt_calloc(1, sizeof *index);
    if (!index)
        return nnt_fail_memory(err);
    struct stat about;
    if (fstat(fd, &about) < 0)
        return nnt_fail_errno(err, "cannot examine the set of samples");
    void *memory = mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return nnt_fail_errno(err, "cannot map the set of samples");
    index->live = memory;
    index->live_bytes = (size_t)about.st_size;
    NNT_TRY(copy_members(index, err));
    *out = NNT_MOVE(index);
    return 0;
}

void nnt_sample_index_free(nnt_sample_index *index)
{
    if (!index)
        return;
    if (index->live)
        munmap((void *)index->live, index->live_bytes);
    free(index->members);
    free(index->members_before);
    free(index);
}

static size_t group_of_member(const nnt_sample_index *index, uint64_t number)
{
    size_t low = 0;
    size_t high = index->n_groups;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (index->members_before[middle] <= number)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static uint64_t lowest_bit(size_t word, uint32_t bits)
{
    return (uint64_t)word * NNT_SAMPLES_PER_WORD + (uint64_t)__builtin_ctz(bits);
}

static uint64_t bit_of_member(const nnt_sample_index *index, uint64_t number)
{
    size_t group = group_of_member(index, number);
    size_t word = group * WORDS_PER_GROUP;
    int skipped = (int)(number - index->members_before[group]);
    while (skipped >= __builtin_popcount(index->members[word]))
        skipped -= __builtin_popcount(index->members[word++]);
    uint32_t bits = index->members[word];
    for (; skipped > 0; skipped--)
        bits &= bits - 1;
    return lowest_bit(word, bits);
}

/* Draws spread the stand-ins evenly. The search is for when few samples are left. */
static bool find_bit(const nnt_sample_index *index, uint64_t number, uint64_t *bit)
{
    for (uint64_t draw = 0; draw <= STAND_IN_DRAWS; draw++) {
        uint64_t candidate = draw ? nnt_random_mix(number, draw) : number;
        *bit = bit_of_member(index, candidate % index->n_members);
        if (nnt_sample_set_has(index->live, *bit))
            return true;
    }
    for (size_t i = 0; i < index->n_words; i++) {
        size_t word = (size_t)((*bit / NNT_SAMPLES_PER_WORD + i) % index->n_words);
        uint32_t bits = index->live->words[word];
        if (bits) {
            *bit = lowest_bit(word, bits);
            return true;
        }
    }
    return false;
}

bool nnt_sample_index_find(const nnt_sample_index *index, uint64_t number, nnt_sample_place *out)
{
    uint64_t bit;
    if (nnt_sample_index_is_exhausted(index) || !find_bit(index, number, &bit))
        return false;
    *out = (nnt_sample_place){index->live->first_id + bit, index->live->first_record + bit};
    return true;
}

bool nnt_sample_index_has(const nnt_sample_index *index, nnt_sample_place place)
{
    return nnt_sample_set_has(index->live, place.id - index->live->first_id);
}

bool nnt_sample_index_is_exhausted(const nnt_sample_index *index)
{
    return index->n_members == 0 || index->live->exhausted;
}
