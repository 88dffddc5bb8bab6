/* Writes .bin files, a block at a time. */
#include "engine/formats/bin.h"

#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "engine/formats/bin_layout.h"

/* From here up, a value rounds to infinity in binary16. */
#define HALF_OVERFLOW 65520.0F

static int write_halves(const nnt_machine *machine, const nnt_variable *variable,
                        const float *values, size_t count, const nnt_writer *writer, nnt_error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (fabsf(values[i]) >= HALF_OVERFLOW)
            return nnt_fail(err, -ERANGE,
                            "%s holds %g, and FP16 ends at 65504; give its layer weight_dtype=FP32",
                            variable->name, (double)values[i]);
    }
    uint16_t halves[NNT_BIN_BLOCK_ELEMENTS];
    machine->kernels->half->pack(count, values, halves);
    return nnt_write(writer, halves, count * sizeof *halves, err);
}

/* Writes `total` elements, which are zeros if there is no variable. */
static int write_values(const nnt_machine *machine, const nnt_variable *variable, size_t total,
                        const nnt_writer *writer, nnt_error *err)
{
    float block[NNT_BIN_BLOCK_ELEMENTS] = {0};
    for (size_t first = 0; first < total; first += NNT_COUNT(block)) {
        size_t count = nnt_min(NNT_COUNT(block), total - first);
        if (variable)
            nnt_arena_read(machine->arena, variable, first, count, block);
        if (variable && variable->half)
            NNT_TRY(write_halves(machine, variable, block, count, writer, err));
        else
            NNT_TRY(nnt_write(writer, block, count * sizeof *block, err));
    }
    return 0;
}

static int write_moments(const nnt_machine *machine, const nnt_variables *variables,
                         const nnt_writer *writer, nnt_error *err)
{
    for (size_t i = 0; i < variables->count; i++) {
        const nnt_variable *weight = variables->items[i];
        size_t total = nnt_shape_count(&weight->type.shape);
        for (size_t which = 0; nnt_bin_has_moments(weight) && which < NNT_BIN_MOMENTS; which++)
            NNT_TRY(write_values(machine, nnt_bin_moment(weight, which), total, writer, err));
    }
    return 0;
}

static uint32_t saturated(uint64_t counter)
{
    return counter < UINT32_MAX ? (uint32_t)counter : UINT32_MAX;
}

int nnt_bin_write(const nnt_session *session, const nnt_bin_tail *tail, const nnt_writer *writer,
                  nnt_error *err)
{
    const nnt_model *model = nnt_session_model(session);
    const nnt_machine *machine = nnt_session_machine(session);
    bool adam = strcmp(model->optimizer.type, "adam") == 0;
    if (tail->moments && !adam)
        return nnt_fail(err, -EINVAL,
                        "a .bin file holds moments only for adam, and the model's optimizer is %s",
                        model->optimizer.type);

    for (size_t i = 0; i < model->variables.count; i++) {
        const nnt_variable *variable = model->variables.items[i];
        size_t total = nnt_shape_count(&variable->type.shape);
        if (nnt_bin_holds(variable))
            NNT_TRY(write_values(machine, variable, total, writer, err));
    }
    if (adam)
        NNT_TRY(nnt_write(writer, NNT_BIN_TAG, NNT_BIN_TAG_BYTES, err));
    if (tail->moments)
        NNT_TRY(write_moments(machine, &model->variables, writer, err));
    nnt_bin_trailer trailer = {saturated(nnt_bin_epoch_to_file(model, tail->epoch)),
                               saturated(tail->iteration)};
    return nnt_write(writer, &trailer, sizeof trailer, err);
}
