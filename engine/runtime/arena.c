/* Maps the arena, and copies variables in and out of it. */
#include "engine/runtime/arena.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/checked.h"
#include "engine/ops/form.h"
#include "engine/plan/place.h"

/* The kernel uses a huge page only where one lies wholly inside the mapping, so they never take
 * the arena past its planned size. */
enum {
    HUGE_PAGE_BYTES = 2 << 20
};

struct nnt_arena {
    char *base;
    size_t mapped_bytes;
    const nnt_homes *homes;
    nnt_homes *own_homes;
    const char *swap_dir;
    nnt_swap *swap;
    uint64_t *redirections; /* By variable index: its place in the cache file, or 0. */
    bool cache_sealed;
    const nnt_variable *staged; /* The variable that is at the start of the workspace, as floats. */
    bool staged_changed;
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

/* Starts at a huge page's boundary. Returns MAP_FAILED on failure. */
static void *map_aligned(size_t size_bytes)
{
    size_t kept_bytes = nnt_round_up(size_bytes, (size_t)sysconf(_SC_PAGESIZE));
    char *wide = mmap(NULL, kept_bytes + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (wide == MAP_FAILED)
        return MAP_FAILED;
    size_t before_bytes = -(uintptr_t)wide % HUGE_PAGE_BYTES;
    if (before_bytes)
        munmap(wide, before_bytes);
    munmap(wide + before_bytes + kept_bytes, HUGE_PAGE_BYTES - before_bytes);
    return wide + before_bytes;
}

/* Left to choose the new place, the kernel might misalign the huge pages and so break them up. */
static int map(nnt_arena *arena, uint64_t size_bytes, nnt_error *err)
{
    NNT_TRY(check_machine_size(size_bytes, err));
    void *base = map_aligned(size_bytes);
    if (base != MAP_FAILED && arena->base)
        base = mremap(arena->base, arena->mapped_bytes, size_bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
                      base);
    if (base == MAP_FAILED)
        return nnt_fail_errno(err, "cannot map %.0f MiB", (double)size_bytes / (1 << 20));
    arena->base = base;
    arena->mapped_bytes = size_bytes;
    madvise(base, size_bytes, MADV_HUGEPAGE);
    return 0;
}

int nnt_arena_new(const nnt_variables *variables, const nnt_homes *homes, const char *swap_dir,
                  nnt_arena **out, nnt_error *err)
{
    NNT_AUTO(nnt_arena) arena = nnt_calloc(1, sizeof *arena);
    if (!arena)
        return nnt_fail_memory(err);
    if (!homes)
        arena->own_homes =
            nnt_homes_choose(variables, (nnt_needed){.optimizer_state = true}, UINT64_MAX);
    arena->homes = homes ? homes : arena->own_homes;
    arena->swap_dir = swap_dir;
    arena->redirections = nnt_calloc(variables->count + variables->n_parts, sizeof(uint64_t));
    if (!arena->homes || !arena->redirections)
        return nnt_fail_memory(err);
    size_t staging_bytes = nnt_max(arena->homes->staging_bytes, NNT_ALIGNMENT_BYTES);
    NNT_TRY(nnt_arena_reserve(arena, staging_bytes, arena->homes->swapped_bytes, err));
    *out = NNT_MOVE(arena);
    return 0;
}

void nnt_arena_free(nnt_arena *arena)
{
    if (!arena)
        return;
    nnt_swap_free(arena->swap);
    if (arena->base)
        munmap(arena->base, arena->mapped_bytes);
    free(arena->redirections);
    free(arena->own_homes);
    free(arena);
}

int nnt_arena_reserve(nnt_arena *arena, size_t workspace_bytes, uint64_t file_bytes, nnt_error *err)
{
    if (file_bytes && !arena->swap)
        NNT_TRY(nnt_swap_new(arena->swap_dir, &arena->swap, err));
    if (file_bytes)
        NNT_TRY(nnt_swap_reserve(arena->swap, file_bytes, err));
    uint64_t size_bytes = arena->homes->resident_bytes + workspace_bytes;
    return size_bytes > arena->mapped_bytes ? map(arena, size_bytes, err) : 0;
}

char *nnt_arena_workspace(const nnt_arena *arena)
{
    return arena->base + arena->homes->resident_bytes;
}

const nnt_homes *nnt_arena_homes(const nnt_arena *arena)
{
    return arena->homes;
}

nnt_swap *nnt_arena_swap(const nnt_arena *arena)
{
    return arena->swap;
}

void *nnt_arena_variable(const nnt_arena *arena, const nnt_variable *variable)
{
    const nnt_home *home = &arena->homes->of[variable->index];
    return home->kind == NNT_HOME_RESIDENT ? arena->base + home->offset : NULL;
}

static size_t swapped_bytes(const nnt_variable *variable)
{
    return nnt_round_up(nnt_variable_bytes(variable), NNT_PAGE_BYTES);
}

void nnt_arena_redirect(nnt_arena *arena, const nnt_variable *variable, uint64_t offset)
{
    arena->redirections[variable->index] = NNT_IN_CACHE | offset;
    nnt_swap_release(arena->swap, arena->homes->of[variable->index].offset,
                     swapped_bytes(variable));
}

void nnt_arena_seal_cache(nnt_arena *arena)
{
    arena->cache_sealed = true;
}

uint64_t nnt_arena_file_offset(nnt_arena *arena, const nnt_variable *variable, bool write)
{
    uint64_t *redirection = &arena->redirections[variable->index];
    if (write && arena->cache_sealed)
        *redirection = 0;
    return *redirection ? *redirection : arena->homes->of[variable->index].offset;
}

static void copy_bytes(void *home, void *outside, size_t size_bytes, bool write)
{
    memcpy(write ? home : outside, write ? outside : home, size_bytes);
}

/* The swap file remembers any failure. */
static void move_staged(nnt_arena *arena, bool write)
{
    const nnt_variable *variable = arena->staged;
    void *resident = nnt_arena_variable(arena, variable);
    if (resident) {
        copy_bytes(resident, nnt_arena_workspace(arena), nnt_variable_bytes(variable), write);
        return;
    }
    nnt_swap_start(arena->swap, write, nnt_arena_workspace(arena), swapped_bytes(variable),
                   nnt_arena_file_offset(arena, variable, write));
    nnt_swap_wait(arena->swap, UINT64_MAX, NULL);
}

int nnt_arena_flush(nnt_arena *arena, nnt_error *err)
{
    if (arena->staged && arena->staged_changed) {
        nnt_variable_narrow(arena->staged, nnt_arena_workspace(arena));
        move_staged(arena, true);
    }
    arena->staged = NULL;
    arena->staged_changed = false;
    return arena->swap ? nnt_swap_wait(arena->swap, UINT64_MAX, err) : 0;
}

/* A variable's values, or NULL if it has no home. */
static float *reach(nnt_arena *arena, const nnt_variable *variable, bool write)
{
    if (arena->homes->of[variable->index].kind != NNT_HOME_SWAPPED &&
        variable->form == NNT_FORM_FP32)
        return nnt_arena_variable(arena, variable);
    if (arena->staged != variable) {
        nnt_arena_flush(arena, NULL);
        arena->staged = variable;
        move_staged(arena, false);
        nnt_variable_widen(variable, nnt_arena_workspace(arena));
    }
    arena->staged_changed |= write;
    return (float *)nnt_arena_workspace(arena);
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

static void copy_panels(const nnt_variable *variable, float *stored, size_t first, size_t count,
                        float *values, bool write)
{
    size_t width = variable->panel_columns;
    size_t columns = nnt_shape_last(&variable->type.shape);
    size_t rows = nnt_shape_count(&variable->type.shape) / columns;
    for (size_t done = 0; done < count;) {
        size_t row = (first + done) / columns;
        size_t column = (first + done) % columns;
        size_t offset = (column / width * rows + row) * width + column % width;
        size_t some = nnt_min(count - done, width - column % width);
        copy_bytes(stored + offset, values + done, some * sizeof *values, write);
        done += some;
    }
}

static void copy_untiled(nnt_arena *arena, const nnt_variable *variable, size_t first, size_t count,
                         float *values, bool write)
{
    float *stored = reach(arena, variable, write);
    if (!stored) {
        if (!write)
            memset(values, 0, count * sizeof *values);
    } else if (variable->panel_columns) {
        copy_panels(variable, stored, first, count, values, write);
    } else if (variable->type.layout == NNT_ROW_MAJOR) {
        copy_bytes(stored + first, values, count * sizeof *values, write);
    } else {
        cursor c = cursor_at(&variable->type, first);
        for (size_t i = 0; write && i < count; i++)
            stored[cursor_next(&c)] = values[i];
        for (size_t i = 0; !write && i < count; i++)
            values[i] = stored[cursor_next(&c)];
    }
}

static void copy(nnt_arena *arena, const nnt_variable *variable, size_t first, size_t count,
                 float *values, bool write)
{
    size_t per_tile =
        variable->n_tiles ? nnt_shape_count(&variable->tiles[0]->type.shape) : SIZE_MAX;
    for (size_t done = 0; done < count;) {
        size_t at = first + done;
        size_t some = nnt_min(count - done, per_tile - at % per_tile);
        const nnt_variable *tile = variable->n_tiles ? variable->tiles[at / per_tile] : variable;
        copy_untiled(arena, tile, at % per_tile, some, values + done, write);
        done += some;
    }
}

void nnt_arena_read(nnt_arena *arena, const nnt_variable *variable, size_t first, size_t count,
                    float *values)
{
    copy(arena, variable, first, count, values, false);
}

void nnt_arena_write(nnt_arena *arena, const nnt_variable *variable, size_t first, size_t count,
                     const float *values)
{
    copy(arena, variable, first, count, (float *)values, true);
}
