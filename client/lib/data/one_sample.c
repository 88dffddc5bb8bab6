/* Reads all the entries of an array's first axis as one sample. */
#include "client/lib/data/one_sample.h"

#include <string.h>

#include "client/lib/data/fit.h"
#include "client/lib/data/formats.h"

static void free_inner(void *state)
{
    nnt_source_free(state);
}

static int read_whole(nnt_source *source, size_t count, void *records, nnt_error *err)
{
    nnt_source *inner = source->state;
    return nnt_source_read(inner, count * (size_t)inner->samples, records, err);
}

int nnt_source_fold_to_port(nnt_source **source, const nnt_port_info *port, nnt_error *err)
{
    const nnt_source *inner = *source;
    nnt_source_field field = inner->fields[0];
    if (inner->n_fields != 1 || field.shape.rank == NNT_MAX_RANK || inner->samples > SIZE_MAX)
        return 0;
    memmove(field.shape.dims + 1, field.shape.dims, field.shape.rank++ * sizeof(size_t));
    field.shape.dims[0] = (size_t)inner->samples;
    if (!nnt_shape_suits(&field.shape, &port->shape, port->shape.rank))
        return 0;

    NNT_AUTO(nnt_source) whole = nnt_source_new(inner->name);
    if (!whole)
        return nnt_fail_memory(err);
    NNT_TRY(nnt_source_add_field(whole, &field, err));
    whole->samples = 1;
    whole->read = read_whole;
    whole->free_state = free_inner;
    whole->state = *source;
    *source = NNT_MOVE(whole);
    return 0;
}
