#include "tests/engine/kernels/harness.h"

#include <stdio.h>

#include "engine/kernels/isa.h"

/* With the address sanitizer, reading a guard is caught too. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

enum {
    ALIGNMENT = 64,
    GUARD_BYTES = 256,
    GUARD_VALUE = 0xff,
    MAX_TABLES = 8,
    MAX_THREADS = 4,
};

typedef struct buffer {
    struct buffer *next;
    unsigned char *memory;
    size_t start, end; /* Of the part between the guards. */
} buffer;

static buffer *buffers;
static nnt_pool *pools[MAX_THREADS + 1];

const nnt_kernels *const *harness_tables(void)
{
    static const nnt_kernels *tables[MAX_TABLES];
    size_t count = 0;
    for (size_t i = 0; i < nnt_isa_count; i++) {
        if (nnt_isas[i].runs_here())
            tables[count++] = nnt_isas[i].kernels;
    }
#ifdef NNT_TEST_EMULATED_AVX512
    extern const nnt_kernels nnt_kernels_avx512_emulated;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        tables[count] = &nnt_kernels_avx512_emulated;
#endif
    return tables;
}

__attribute__((destructor)) static void free_pools(void)
{
    for (size_t i = 0; i < NNT_COUNT(pools); i++)
        nnt_pool_free(pools[i]);
}

nnt_pool *harness_pool(size_t threads)
{
    nnt_error err = {0};
    assert_true(threads <= MAX_THREADS);
    if (!pools[threads])
        assert_ok(nnt_pool_new(threads, &pools[threads], &err), err);
    return pools[threads];
}

static uint32_t next_random(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

static void *guarded(size_t size_bytes, size_t misalignment)
{
    buffer *b = nnt_calloc(1, sizeof *b);
    assert_non_null(b);
    b->start = GUARD_BYTES + misalignment;
    b->end = b->start + size_bytes;
    assert_int_equal(posix_memalign((void **)&b->memory, ALIGNMENT, b->end + GUARD_BYTES), 0);
    memset(b->memory, GUARD_VALUE, b->end + GUARD_BYTES);
    ASAN_POISON_MEMORY_REGION(b->memory, b->start);
    ASAN_POISON_MEMORY_REGION(b->memory + b->end, GUARD_BYTES);
    b->next = buffers;
    buffers = b;
    return b->memory + b->start;
}

float *harness_output(size_t count)
{
    return guarded(count * sizeof(float), (1 + next_random() % 7) * sizeof(float));
}

float *harness_random(size_t count)
{
    float *values = harness_output(count);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(next_random() >> 8) * 0x1p-23F - 1;
    return values;
}

float *harness_copy(const float *values, size_t count)
{
    return memcpy(harness_output(count), values, count * sizeof *values);
}

nnt_workers harness_workers(size_t threads, size_t scratch_bytes)
{
    return (nnt_workers){.pool = harness_pool(threads), .scratch = guarded(scratch_bytes, 0)};
}

static size_t count_overwritten(const unsigned char *guard, size_t size_bytes)
{
    size_t count = 0;
    for (size_t i = 0; i < size_bytes; i++)
        count += guard[i] != GUARD_VALUE;
    return count;
}

void harness_release(void)
{
    size_t overwritten = 0;
    while (buffers) {
        buffer *b = buffers;
        buffers = b->next;
        ASAN_UNPOISON_MEMORY_REGION(b->memory, b->end + GUARD_BYTES);
        overwritten += count_overwritten(b->memory, b->start);
        overwritten += count_overwritten(b->memory + b->end, GUARD_BYTES);
        free(b->memory);
        free(b);
    }
    if (overwritten > 0)
        fail_msg("%zu bytes outside a buffer were overwritten", overwritten);
}

static bool matches(double got, double want, double tolerance)
{
    if (isfinite(want))
        return fabs(got - want) <= tolerance * (1 + fabs(want));
    return isnan(want) ? isnan(got) : got == want;
}

void harness_compare(const float *got, const float *want, size_t count, double tolerance,
                     const char *format, ...)
{
    for (size_t i = 0; i < count; i++) {
        if (matches(got[i], want[i], tolerance))
            continue;
        char what[256];
        va_list args;
        va_start(args, format);
        vsnprintf(what, sizeof what, format, args);
        va_end(args);
        fail_msg("%s: element %zu of %zu is %.9g, expected %.9g", what, i, count, got[i], want[i]);
    }
}
