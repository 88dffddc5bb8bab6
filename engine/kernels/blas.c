/* Loads OpenBLAS so that it runs on our threads, with kernels that fit the CPU. */
#include "engine/kernels/blas.h"

#include <cblas.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

#include "base/checked.h"

#define LIBRARY "libopenblas.so.0"

enum {
    TILE_SIDE = 1024,
    TILE_UNIT = 16,
};

typedef struct {
    __typeof__(cblas_sgemm) *sgemm;
    __typeof__(openblas_get_corename) *core_name;
    __typeof__(openblas_get_parallel) *parallel;
} blas_functions;

/* Global because the library is: written once, before any thread starts. */
static blas_functions blas;
static bool reentrant;

/* The library reads these as it loads. Unless told otherwise it starts a thread for each core, and
 * picks kernels by CPU model, taking a model that it does not know for a very old one. A core name
 * that it does not know makes it go by the CPU's features instead. An administrator's own choice
 * stays, since that is how a faulty kernel is avoided. */
static int prepare_environment(nnt_error *err)
{
    if (setenv("OPENBLAS_NUM_THREADS", "1", true) < 0 || setenv("OMP_NUM_THREADS", "1", true) < 0)
        return nnt_fail_errno(err, "cannot limit the threads of OpenBLAS");
#ifdef __x86_64__
    if (setenv("OPENBLAS_CORETYPE", "auto", false) < 0)
        return nnt_fail_errno(err, "cannot set OPENBLAS_CORETYPE");
#endif
    return 0;
}

int nnt_blas_load(nnt_error *err)
{
    if (blas.sgemm)
        return 0;
    NNT_TRY(prepare_environment(err));

    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return nnt_fail(err, -ELIBACC, "cannot load OpenBLAS: %s", dlerror());

    blas_functions found = {
        .sgemm = dlsym(library, "cblas_sgemm"),
        .core_name = dlsym(library, "openblas_get_corename"),
        .parallel = dlsym(library, "openblas_get_parallel"),
    };
    if (!found.sgemm || !found.core_name || !found.parallel) {
        dlclose(library);
        return nnt_fail(err, -ELIBBAD, LIBRARY " lacks the C interface of OpenBLAS");
    }
    blas = found;
    /* The serial build hands out its buffers without a lock. */
    reentrant = blas.parallel() != OPENBLAS_SEQUENTIAL;
    return 0;
}

const char *nnt_blas_core_name(void)
{
    return blas.core_name ? blas.core_name() : "none";
}

bool nnt_blas_accepts(const nnt_matmul *shape)
{
    size_t side = nnt_max(nnt_max(shape->m, shape->n), shape->k);
    size_t stride = nnt_max(nnt_max(shape->a_stride, shape->b_stride), shape->c_stride);
    return reentrant && nnt_max(side, stride) <= INT_MAX;
}

typedef struct {
    const nnt_matmul *shape;
    const float *a, *b;
    float *c;
    size_t rows, columns; /* Of a tile. */
} tiled_product;

static void multiply_tile(void *context, size_t task, size_t thread)
{
    (void)thread;
    const tiled_product *p = context;
    const nnt_matmul *shape = p->shape;
    size_t across = nnt_div_up(shape->n, p->columns);
    size_t row = task / across * p->rows;
    size_t column = task % across * p->columns;
    blas.sgemm(CblasRowMajor, shape->transpose_a ? CblasTrans : CblasNoTrans,
               shape->transpose_b ? CblasTrans : CblasNoTrans,
               (int)nnt_min(p->rows, shape->m - row), (int)nnt_min(p->columns, shape->n - column),
               (int)shape->k, 1, p->a + row * (shape->transpose_a ? 1 : shape->a_stride),
               (int)shape->a_stride, p->b + column * (shape->transpose_b ? shape->b_stride : 1),
               (int)shape->b_stride, shape->accumulate ? 1 : 0,
               p->c + row * shape->c_stride + column, (int)shape->c_stride);
}

void nnt_blas_multiply(nnt_pool *pool, const nnt_matmul *shape, const float *a, const float *b,
                       float *c)
{
    size_t threads = nnt_pool_threads(pool);
    size_t down = nnt_div_up(shape->m, TILE_SIDE);
    size_t across = nnt_div_up(shape->n, TILE_SIDE);
    /* Cuts the tiles' longer side until every thread gets as many, or so many that it is close. */
    while (down * across % threads != 0 && down * across < 4 * threads) {
        if (shape->m / down >= shape->n / across)
            down++;
        else
            across++;
    }
    tiled_product p = {shape,
                       a,
                       b,
                       c,
                       nnt_round_up(nnt_div_up(shape->m, down), TILE_UNIT),
                       nnt_round_up(nnt_div_up(shape->n, across), TILE_UNIT)};
    size_t tiles = nnt_div_up(shape->m, p.rows) * nnt_div_up(shape->n, p.columns);
    nnt_pool_run(pool, tiles, multiply_tile, &p);
}
