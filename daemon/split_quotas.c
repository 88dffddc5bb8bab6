/* Apportions a split among classes by the largest remainder. */
#include "daemon/split_quotas.h"

#include <math.h>

#include "base/alloc.h"

typedef struct {
    size_t class_number;
    double strength;
} claim;

uint64_t nnt_split_size(double share, uint64_t samples)
{
    uint64_t size = (uint64_t)round(share * (double)samples);
    if (size < 1)
        return 1;
    return size < samples ? size : samples - 1;
}

static int strongest_first(const void *left, const void *right)
{
    const claim *a = left;
    const claim *b = right;
    if (a->strength != b->strength)
        return a->strength > b->strength ? -1 : 1;
    return (a->class_number > b->class_number) - (a->class_number < b->class_number);
}

/* It takes more than one round only if some classes have no more to give. */
static void hand_out(uint64_t spare, claim *claims, size_t n_claims, const uint64_t *samples,
                     uint64_t *quotas)
{
    while (spare && n_claims) {
        size_t n_kept = 0;
        for (size_t i = 0; i < n_claims && spare; i++) {
            size_t number = claims[i].class_number;
            if (quotas[number] + 1 >= samples[number])
                continue;
            quotas[number]++;
            spare--;
            claims[n_kept++] = claims[i];
        }
        n_claims = n_kept;
    }
}

int nnt_split_quotas(double share, const uint64_t *samples, size_t classes, uint64_t *quotas,
                     nnt_error *err)
{
    NNT_AUTO_FREE claim *claims = nnt_calloc(classes, sizeof *claims);
    if (!claims)
        return nnt_fail_memory(err);
    uint64_t total = 0;
    uint64_t given = 0;
    for (size_t i = 0; i < classes; i++) {
        double exact = share * (double)samples[i];
        quotas[i] = (uint64_t)exact;
        claims[i] = (claim){i, exact - (double)quotas[i] + (quotas[i] == 0)};
        total += samples[i];
        given += quotas[i];
    }
    qsort(claims, classes, sizeof *claims, strongest_first);
    uint64_t wanted = total < 2 ? 0 : nnt_split_size(share, total);
    hand_out(wanted > given ? wanted - given : 0, claims, classes, samples, quotas);
    return 0;
}
