/* Chooses the table of kernels for this CPU. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/kernels/blas.h"
#include "engine/kernels/isa.h"

static bool always(void)
{
    return true;
}

/* The build defines NNT_WITH_ and the name of each instruction set that it compiles. */
extern const nnt_kernels nnt_kernels_avx2, nnt_kernels_avx512, nnt_kernels_neon;

#ifdef NNT_WITH_AVX2
/* Every CPU with these two also has F16C. */
static bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}
#endif

#ifdef NNT_WITH_AVX512
static bool has_avx512(void)
{
    return has_avx2() && __builtin_cpu_supports("avx512f");
}
#endif

const nnt_isa nnt_isas[] = {
    {&nnt_kernels_ref, always},
#ifdef NNT_WITH_AVX2
    {&nnt_kernels_avx2, has_avx2},
#endif
#ifdef NNT_WITH_AVX512
    {&nnt_kernels_avx512, has_avx512},
#endif
#ifdef NNT_WITH_NEON
    {&nnt_kernels_neon, always},
#endif
};
const size_t nnt_isa_count = NNT_COUNT(nnt_isas);

static int refuse(const char *name, int code, const char *reason, nnt_error *err)
{
    char usable[128] = "";
    for (size_t i = 0; i < nnt_isa_count; i++) {
        size_t used = strlen(usable);
        if (nnt_isas[i].runs_here())
            snprintf(usable + used, sizeof usable - used, "%s%s", used ? ", " : "",
                     nnt_isas[i].kernels->name);
    }
    return nnt_fail(err, code, "NNT_ISA is \"%.32s\", %s; expected one of: %s", name, reason,
                    usable);
}

static int find_named(const char *name, const nnt_kernels **out, nnt_error *err)
{
    for (size_t i = 0; i < nnt_isa_count; i++) {
        if (strcmp(nnt_isas[i].kernels->name, name) != 0)
            continue;
        if (!nnt_isas[i].runs_here())
            return refuse(name, -ENOTSUP, "which this CPU lacks", err);
        *out = nnt_isas[i].kernels;
        return 0;
    }
    return refuse(name, -EINVAL, "which is not a known instruction set", err);
}

static const nnt_kernels *find_fastest(void)
{
    const nnt_kernels *fastest = &nnt_kernels_ref;
    for (size_t i = 0; i < nnt_isa_count; i++) {
        if (nnt_isas[i].runs_here())
            fastest = nnt_isas[i].kernels;
    }
    return fastest;
}

int nnt_kernels_select(const nnt_kernels **out, nnt_error *err)
{
    const nnt_kernels *kernels = find_fastest();
    const char *name = getenv("NNT_ISA");
    if (name && *name)
        NNT_TRY(find_named(name, &kernels, err));
    if (kernels != &nnt_kernels_ref)
        NNT_TRY(nnt_blas_load(err));

    *out = kernels;
    return 0;
}
