/* Works out which samples a job uses, and shares that set with its runner. */
#include "storage/sample_view.h"

#include <endian.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/io.h"
#include "storage/sample_set.h"
#include "storage/samples.h"

struct nnt_sample_view {
    nnt_sample_view *next;
    nnt_store *store;
    uint64_t dataset;
    nnt_sample_set *set; /* A runner could write to it, so nothing is taken from its header. */
    uint64_t first_id;
    uint64_t n_bits;
    uint64_t samples;
};

/* Which side a sample is on must never change, so neither may this. */
static bool is_selected(const nnt_sample_selection *selection, uint64_t key, uint64_t id)
{
    if (selection->members.size_bytes)
        return nnt_selection_is_marked(selection, id);
    if (selection->held_out_share == 0)
        return true;
    uint64_t bytes = htole64(id);
    double draw = (double)(XXH3_64bits_withSeed(&bytes, sizeof bytes, key) >> 11) * 0x1p-53;
    return (draw < selection->held_out_share) == (selection->held_out != 0);
}

/* Counts the selected samples, and adds them to `set` unless that is NULL. */
static int gather(nnt_store *store, const nnt_stored_dataset *dataset,
                  const nnt_sample_selection *selection, nnt_sample_set *set, uint64_t *count,
                  nnt_error *err)
{
    uint64_t key = XXH3_64bits(dataset->name, strlen(dataset->name));
    *count = 0;
    for (uint64_t id = dataset->first_id; id <= selection->last_id;) {
        nnt_sample_gap gap;
        NNT_TRY(nnt_dataset_next_gap(store, dataset, id, &gap, err));
        for (; id < gap.first_id && id <= selection->last_id; id++) {
            if (!is_selected(selection, key, id))
                continue;
            uint64_t bit = id - dataset->first_id;
            if (set)
                set->words[bit / NNT_SAMPLES_PER_WORD] |= nnt_sample_mask(bit);
            ++*count;
        }
        id = gap.last_id + 1;
    }
    return 0;
}

int nnt_dataset_get_fresh(nnt_store *store, uid_t owner, uint64_t id, nnt_region *region,
                          nnt_stored_dataset *dataset, nnt_error *err)
{
    NNT_TRY(nnt_store_dataset_get_by_id(store, owner, id, region, dataset, err));
    NNT_TRY(nnt_dataset_settle_file(store, dataset, err));
    return nnt_dataset_expire(store, dataset, err);
}

int nnt_store_dataset_select(nnt_store *store, uid_t owner, uint64_t dataset, double held_out_share,
                             bool held_out, nnt_region *region, nnt_stored_source *out,
                             nnt_error *err)
{
    if (!(held_out_share >= 0 && held_out_share < 1) || (held_out && held_out_share == 0))
        return nnt_fail(err, -EINVAL, "the held-out share is %g, expected above 0 and below 1",
                        held_out_share);
    nnt_stored_dataset stored;
    NNT_TRY(nnt_dataset_get_fresh(store, owner, dataset, region, &stored, err));
    if (!stored.samples)
        return nnt_fail(err, -EINVAL, "dataset \"%s\" has no samples", stored.name);

    nnt_stored_source source = {
        .dataset = dataset,
        .name = stored.name,
        .selection = {stored.last_id, held_out_share, .held_out = held_out},
    };
    NNT_TRY(gather(store, &stored, &source.selection, NULL, &source.samples, err));
    if (!source.samples)
        return nnt_fail(err, -EINVAL, "dataset \"%s\" has no samples %s a held-out share of %g",
                        stored.name, held_out ? "in" : "outside", held_out_share);
    *out = source;
    return 0;
}

/* The seals keep a runner from cutting the memory from under the daemon. */
static int map_set(nnt_sample_view *view, int *fd, nnt_error *err)
{
    size_t size_bytes = nnt_sample_set_bytes(view->n_bits);
    *fd = memfd_create("nnt-samples", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0 || ftruncate(*fd, (off_t)size_bytes) < 0 ||
        fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return nnt_fail_errno(err, "cannot make the set of a job's samples");
    void *memory = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
    if (memory == MAP_FAILED)
        return nnt_fail_errno(err, "cannot map the set of a job's samples");
    view->set = memory;
    return 0;
}

static int fill_view(nnt_sample_view *view, const nnt_stored_dataset *dataset,
                     const nnt_stored_source *source, int *fd, nnt_error *err)
{
    nnt_sample_selection selection = source->selection;
    if (!selection.last_id)
        selection.last_id = source->samples;
    view->first_id = dataset->first_id;
    if (selection.last_id >= dataset->first_id)
        view->n_bits = selection.last_id + 1 - dataset->first_id;
    NNT_TRY(map_set(view, fd, err));
    NNT_TRY(gather(view->store, dataset, &selection, view->set, &view->samples, err));
    view->set->first_id = view->first_id;
    view->set->first_record = view->first_id - dataset->base_id - 1;
    view->set->n_bits = view->n_bits;
    view->set->exhausted = view->samples == 0;
    return 0;
}

int nnt_sample_view_new(nnt_store *store, uid_t owner, const nnt_stored_source *source,
                        nnt_sample_view **out, nnt_sample_files *files, nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    nnt_stored_dataset dataset;
    NNT_TRY(nnt_dataset_get_fresh(store, owner, source->dataset, &region, &dataset, err));
    NNT_AUTO(nnt_sample_view) view = nnt_malloc(sizeof *view);
    if (!view)
        return nnt_fail_memory(err);
    *view = (nnt_sample_view){.next = store->views, .store = store, .dataset = dataset.id};
    store->views = view;

    NNT_AUTO_CLOSE int set_fd = -1;
    NNT_TRY(fill_view(view, &dataset, source, &set_fd, err));
    NNT_TRY(nnt_store_dataset_open(store, owner, dataset.id, &files->records_fd, err));
    files->set_fd = set_fd;
    set_fd = -1;
    *out = NNT_MOVE(view);
    return 0;
}

void nnt_sample_view_free(nnt_sample_view *view)
{
    if (!view)
        return;
    nnt_sample_view **link = &view->store->views;
    while (*link != view)
        link = &(*link)->next;
    *link = view->next;
    if (view->set)
        munmap(view->set, nnt_sample_set_bytes(view->n_bits));
    free(view);
}

bool nnt_dataset_is_viewed(const nnt_store *store, uint64_t dataset)
{
    for (const nnt_sample_view *view = store->views; view; view = view->next) {
        if (view->dataset == dataset)
            return true;
    }
    return false;
}

static void withdraw_from(nnt_sample_view *view, nnt_sample_gap gap)
{
    uint64_t bit = gap.first_id > view->first_id ? gap.first_id - view->first_id : 0;
    for (; bit < view->n_bits && view->first_id + bit <= gap.last_id; bit++) {
        if (!nnt_sample_set_has(view->set, bit))
            continue;
        /* First, so that a runner never finds the set empty without being told so. */
        if (--view->samples == 0)
            view->set->exhausted = true;
        view->set->words[bit / NNT_SAMPLES_PER_WORD] &= ~nnt_sample_mask(bit);
    }
}

void nnt_dataset_withdraw(nnt_store *store, uint64_t dataset, nnt_sample_gap gap)
{
    for (nnt_sample_view *view = store->views; view; view = view->next) {
        if (view->dataset == dataset)
            withdraw_from(view, gap);
    }
}
