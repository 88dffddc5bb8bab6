/* What a .bin file holds for each variable, and how it counts epochs. */
#include "engine/formats/bin_layout.h"

#include <string.h>

bool nnt_bin_holds(const nnt_variable *variable)
{
    return variable->role != NNT_OPTIMIZER_STATE && !variable->adapter;
}

size_t nnt_bin_element_bytes(const nnt_variable *variable)
{
    return variable->half ? sizeof(uint16_t) : sizeof(float);
}

bool nnt_bin_has_moments(const nnt_variable *variable)
{
    return (variable->trained || variable->adapted) && !variable->shared && !variable->adapter;
}

static const nnt_variable *find_state(const nnt_variable *weight, const char *suffix)
{
    for (size_t i = 0; i < NNT_COUNT(weight->state); i++) {
        const nnt_variable *state = weight->state[i];
        if (state && strcmp(strrchr(state->name, ':'), suffix) == 0)
            return state;
    }
    return NULL;
}

const nnt_variable *nnt_bin_moment(const nnt_variable *weight, size_t which)
{
    const nnt_variable *moments[] = {find_state(weight, ":m"), find_state(weight, ":v")};
    return moments[0] && moments[1] ? moments[which] : NULL;
}

uint64_t nnt_bin_epoch_to_file(const nnt_model *model, uint64_t completed)
{
    return completed >= model->epochs ? completed + 1 : completed;
}

uint64_t nnt_bin_epoch_from_file(const nnt_model *model, uint64_t saved)
{
    return saved > model->epochs ? saved - 1 : saved;
}
