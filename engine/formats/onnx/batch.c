/* Makes the batch axis dynamic. Our graphs have fixed shapes, so what depends on the batch is found
 * by comparing two of them. */
#include "engine/formats/onnx/draft.h"

#include <string.h>

static int64_t batch_of(const nnt_draft *draft)
{
    return (int64_t)draft->inputs[0]->shape.dims[0];
}

static bool same_attributes(const nnt_draft_attribute *a, const nnt_draft_attribute *b)
{
    for (; a && b; a = a->next, b = b->next) {
        if (a->number != b->number || memcmp(a->integers, b->integers, sizeof a->integers) != 0)
            return false;
    }
    return !a && !b;
}

static bool same_node(const nnt_draft_value *a, const nnt_draft_value *b)
{
    if (!b->op_type || strcmp(a->op_type, b->op_type) != 0 || a->n_inputs != b->n_inputs)
        return false;
    for (size_t i = 0; i < a->n_inputs; i++) {
        if (a->inputs[i]->index != b->inputs[i]->index)
            return false;
    }
    return same_attributes(a->attributes, b->attributes);
}

static bool same_data(const nnt_draft_value *a, const nnt_draft_value *b)
{
    return memcmp(a->data, b->data, nnt_draft_data_bytes(a)) == 0;
}

static bool corresponds(const nnt_draft *draft, const nnt_draft *other, size_t index)
{
    const nnt_draft_value *a = draft->values[index];
    const nnt_draft_value *b = other->values[index];
    if (a->op_type)
        return same_node(a, b);
    if (!a->data)
        return !b->op_type && !b->data && a->variable == b->variable;
    if (!b->data || a->type != b->type || !nnt_shape_equal(&a->shape, &b->shape))
        return false;
    if (a->type != NNT_ONNX_INT64)
        return same_data(a, b);
    const int64_t *ours = a->data;
    const int64_t *theirs = b->data;
    for (size_t i = 0; i < a->shape.dims[0]; i++) {
        if (ours[i] != theirs[i] && ours[i] * batch_of(other) != theirs[i] * batch_of(draft))
            return false;
    }
    return true;
}

/* Has `list` follow the batch wherever it differs from `theirs`. */
static void follow_batch(nnt_draft *draft, nnt_draft_value *list, const int64_t *theirs)
{
    size_t count = list->shape.dims[0];
    const int64_t *ours = list->data;
    int64_t *fixed = nnt_draft_alloc(draft, 2 * count, sizeof *fixed);
    if (!fixed)
        return;
    int64_t *per_sample = fixed + count;
    size_t differing = 0;
    size_t last = 0;
    for (size_t i = 0; i < count; i++) {
        if (ours[i] == theirs[i]) {
            fixed[i] = ours[i];
            continue;
        }
        per_sample[i] = ours[i] / batch_of(draft);
        differing++;
        last = i;
    }
    if (list->infers_one && differing == 1) {
        fixed[last] = -1;
        list->data = fixed;
        return;
    }
    nnt_draft_value *shape = NNT_NODE(draft, "Shape", draft->inputs[0]);
    nnt_draft_value *batch = nnt_draft_slice(draft, shape, 0, 0, 1);
    nnt_draft_value *part =
        NNT_NODE(draft, "Mul", batch, nnt_draft_integers(draft, count, per_sample));
    nnt_draft_value *sum = NNT_NODE(draft, "Add", part, nnt_draft_integers(draft, count, fixed));
    *list = (nnt_draft_value){
        .name = list->name, .op_type = "Add", .inputs = sum->inputs, .n_inputs = sum->n_inputs};
}

void nnt_draft_free_batch(nnt_draft *draft, const nnt_draft *other)
{
    if (draft->count != other->count || !draft->n_inputs)
        return;
    for (size_t i = 0; i < draft->count; i++) {
        if (draft->values[i]->needed && !corresponds(draft, other, i))
            return;
    }
    NNT_AUTO_FREE nnt_draft_value **values = NNT_MOVE(draft->values);
    draft->count = 0;
    draft->capacity = 0;
    for (size_t i = 0; i < other->count; i++) {
        if (values[i]->needed && values[i]->data && !same_data(values[i], other->values[i]))
            follow_batch(draft, values[i], other->values[i]->data);
        nnt_draft_keep(draft, values[i]);
    }
    nnt_draft_mark_needed(draft);
    draft->dynamic_batch = true;
}
