/* Maps the arena, and copies variables in and out of it. */
#include "engine/runtime/arena.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "base/checked.h"
#include "engine/plan/place.h"

/* Huge pages make a step a few percent faster, but would round a small model up to megabytes. */
enum {
    HUGE_PAGES_FROM_BYTES = 16 << 20
};

struct nnt_arena {
    char *base;
    size_t mapped_bytes;
    size_t variable_bytes;
    size_t *offsets;
};

/* With overcommit the mapping would succeed, and the kernel would kill the process later. */
static int check_machine_size(uint64_t size_bytes, nnt_error *err)
{
    struct sysinfo machine;
    if (sysinfo(&machine) < 0)
        return nnt_fail_errno(err, "cannot find the size of memory");
    uint64_t total_bytes = ((uint64_t)machine.totalram + machine.totalswap) * machine.mem_unit;
    if (size_bytes > total_bytes || size_bytes > SIZE_MAX / 2)
        return nnt_fail(err, -ENOMEM, "the model needs %.0f MiB, and this machine has %.0f MiB",
                        (double)size_bytes / (1 << 20), (double)total_bytes / (1 << 20));
    return 0;
}

static int map(nnt_arena *arena, uint64_t size_bytes, nnt_error *err)
{
    NNT_TRY(check_machine_size(size_bytes, err));
    void *base = arena->base ? mremap(arena->base, arena->mapped_bytes, size_bytes, MREMAP_MAYMOVE)
                             : mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED)
        return nnt_fail_errno(err, "cannot map %.0f MiB", (double)size_bytes / (1 << 20));
    arena->base = base;
    arena->mapped_bytes = size_bytes;
    if (size_bytes >= HUGE_PAGES_FROM_BYTES)
        madvise(base, size_bytes, MADV_HUGEPAGE);
    return 0;
}

int nnt_arena_new(const nnt_variables *variables, nnt_arena **out, nnt_error *err)
{
    NNT_AUTO(nnt_arena) arena = nnt_calloc(1, sizeof *arena);
    if (!arena)
        return nnt_fail_memory(err);
    arena->offsets = nnt_calloc(variables->count, sizeof *arena->offsets);
    if (!arena->offsets)
        return nnt_fail_memory(err);

    uint64_t used_bytes = 0;
    for (size_t i = 0; i < variables->count; i++) {
        arena->offsets[i] = used_bytes;
        used_bytes += nnt_round_up(nnt_type_bytes(&variables->items[i]->type), NNT_ALIGNMENT_BYTES);
    }
    arena->variable_bytes = used_bytes;
    NNT_TRY(map(arena, used_bytes + NNT_ALIGNMENT_BYTES, err));
    *out = NNT_MOVE(arena);
    return 0;
}

void nnt_arena_free(nnt_arena *arena)
{
    if (!arena)
        return;
    if (arena->base)
        munmap(arena->base, arena->mapped_bytes);
    free(arena->offsets);
    free(arena);
}

int nnt_arena_reserve(nnt_arena *arena, size_t workspace_bytes, nnt_error *err)
{
    uint64_t size_bytes = (uint64_t)arena->variable_bytes + workspace_bytes;
    return size_bytes > arena->mapped_bytes ? map(arena, size_bytes, err) : 0;
}

char *nnt_arena_workspace(const nnt_arena *arena)
{
    return arena->base + arena->variable_bytes;
}

void *nnt_arena_variable(const nnt_arena *arena, const nnt_variable *variable)
{
    return arena->base + arena->offsets[variable->index];
}

/* Walks a tensor's elements in row-major order, keeping their place in memory. */
typedef struct {
    const nnt_shape *shape;
    size_t strides[NNT_MAX_RANK];
    size_t index[NNT_MAX_RANK];
    size_t offset;
} cursor;

static cursor cursor_at(const nnt_type *type, size_t element)
{
    cursor c = {.shape = &type->shape};
    nnt_type_strides(type, c.strides);
    for (size_t axis = type->shape.rank; axis-- > 0;) {
        c.index[axis] = element % type->shape.dims[axis];
        c.offset += c.index[axis] * c.strides[axis];
        element /= type->shape.dims[axis];
    }
    return c;
}

static size_t cursor_next(cursor *c)
{
    size_t offset = c->offset;
    for (size_t axis = c->shape->rank; axis-- > 0;) {
        c->offset += c->strides[axis];
        if (++c->index[axis] < c->shape->dims[axis])
            break;
        c->offset -= c->index[axis] * c->strides[axis];
        c->index[axis] = 0;
    }
    return offset;
}

void nnt_arena_read(const nnt_arena *arena, const nnt_variable *variable, size_t first,
                    size_t count, float *values)
{
    const float *stored = nnt_arena_variable(arena, variable);
    if (variable->type.layout == NNT_ROW_MAJOR) {
        memcpy(values, stored + first, count * sizeof *values);
        return;
    }
    cursor c = cursor_at(&variable->type, first);
    for (size_t i = 0; i < count; i++)
        values[i] = stored[cursor_next(&c)];
}

void nnt_arena_write(nnt_arena *arena, const nnt_variable *variable, size_t first, size_t count,
                     const float *values)
{
    float *stored = nnt_arena_variable(arena, variable);
    if (variable->type.layout == NNT_ROW_MAJOR) {
        memcpy(stored + first, values, count * sizeof *values);
        return;
    }
    cursor c = cursor_at(&variable->type, first);
    for (size_t i = 0; i < count; i++)
        stored[cursor_next(&c)] = values[i];
}
