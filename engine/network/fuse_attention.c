/* The pattern of attention. The whole op reads its heads where they lie, so the transposes that
 * split and join them are undone by their inverses, and both are dropped. */
#include "engine/network/fuse_match.h"

#include <float.h>
#include <math.h>

#include "engine/ops/attention.h"
#include "engine/ops/binary.h"
#include "engine/ops/broadcast.h"
#include "engine/ops/movement.h"
#include "engine/ops/unary.h"

/* A score that is set this low has a weight of zero, as it would if this were added to it. */
#define HIGHEST_FILL (-1e4)

/* From [samples, heads, steps, width], and from a key's transpose, to steps before heads. */
static const nnt_permute_attrs heads_inside = {{0, 2, 1, 3}};
static const nnt_permute_attrs transposed_heads_inside = {{0, 3, 1, 2}};

static bool keeps_order(const nnt_shape *shape, const nnt_permute_attrs *order)
{
    size_t next = 0;
    for (size_t i = 0; i < shape->rank; i++) {
        if (shape->dims[order->axes[i]] == 1)
            continue;
        if (order->axes[i] < next)
            return false;
        next = order->axes[i];
    }
    return true;
}

static bool is_permuted(const nnt_tensor *x)
{
    return x->producer && x->producer->op == &nnt_op_permute;
}

/* With at most one copy, counting any that made `x`. */
static nnt_tensor *permute(nnt_graph *graph, nnt_tensor *x, nnt_permute_attrs order)
{
    size_t rank = x->type.shape.rank;
    nnt_shape shape = {.rank = rank};
    for (size_t i = 0; i < rank; i++)
        shape.dims[i] = x->type.shape.dims[order.axes[i]];
    for (; is_permuted(x); x = x->producer->inputs[0]) {
        const nnt_permute_attrs *before = x->producer->attrs;
        for (size_t i = 0; i < rank; i++)
            order.axes[i] = before->axes[order.axes[i]];
    }
    return keeps_order(&x->type.shape, &order) ? nnt_emit_reshape(graph, x, shape)
                                               : NNT_EMIT(graph, &nnt_op_permute, &order, x);
}

static const nnt_rule transposes_rules[] = {
    {'y', "Transpose", "x", 0},
    {0},
};

static nnt_tensor *lower_transposes(const nnt_match *match)
{
    const nnt_tensor *y = nnt_match_value(match, 'y')->tensor;
    if (!is_permuted(y) || !is_permuted(y->producer->inputs[0]))
        return NULL;
    const nnt_permute_attrs *order = y->producer->attrs;
    return permute(match->im->graph, y->producer->inputs[0], *order);
}

const nnt_pattern nnt_transposes_pattern = {transposes_rules, lower_transposes};

/* softmax(q t + m) v, where t is the transposed key. Any of q, t and their product may be scaled,
 * and scores may be set to F outside `o` or inside `h`. */
static const nnt_rule attention_rules[] = {
    {'y', "MatMul", "wv", 0},
    /* PyTorch guards against a query whose keys are all masked, and so does the whole op. */
    {'w', "Where", "n#s", 0},
    {'w', NULL, "s", 0},
    {'n', "IsNaN", "s", 0},
    {'s', "Softmax", "a", 0},
    {'a', "Add", "bm", 0},
    {'a', NULL, "b", 0},
    {'b', "Where", "ocF", 0},
    {'b', "Where", "hFc", 0},
    {'b', NULL, "c", 0},
    {'c', "Mul", "pS", 0},
    {'c', "Div", "pD", 0},
    {'c', NULL, "p", 0},
    {'p', "MatMul", "ij", 0},
    {'i', "Mul", "qQ", 0},
    {'i', NULL, "q", 0},
    {'j', "Mul", "tK", 0},
    {'j', NULL, "t", 0},
    /* PyTorch transposes the key `k` with its leading axes joined. */
    {'t', "Reshape", "r", 0},
    {'t', NULL, "_", 0},
    {'r', "Transpose", "u", 0},
    {'u', "Reshape", "k", 0},
    {0},
};

/* An operand that is not computed is a weight, whose product may be tiled or adapted. */
static bool is_operand(const nnt_match *match, char letter, const nnt_shape *scores)
{
    const nnt_value *value = nnt_match_value(match, letter);
    bool fits = !value->stored && value->shape.rank == scores->rank;
    for (size_t axis = 0; fits && axis + 2 < scores->rank; axis++)
        fits = value->shape.dims[axis] == scores->dims[axis];
    return fits;
}

static bool has_last_axis_softmax(const nnt_match *match, size_t rank)
{
    nnt_import softmax = nnt_match_maker(match, 's');
    int64_t axis = nnt_import_integer(&softmax, "axis", softmax.network->opset < 13 ? 1 : -1);
    return axis == -1 || axis == (int64_t)rank - 1;
}

static bool only_transposes_key(const nnt_match *match)
{
    const nnt_shape *key = nnt_match_shape(match, 'k');
    const nnt_shape *t = nnt_match_shape(match, 't');
    if (t->rank != 4 ||
        !nnt_shape_equal(key, &NNT_SHAPE(t->dims[0], t->dims[1], t->dims[3], t->dims[2])))
        return false;
    nnt_shape joined = NNT_SHAPE(key->dims[0] * key->dims[1], key->dims[2], key->dims[3]);
    nnt_import transpose = nnt_match_maker(match, 'r');
    nnt_integers order = nnt_import_integers(&transpose, "perm", NNT_NO_VALUE);
    return nnt_shape_equal(nnt_match_shape(match, 'u'), &joined) && order.count == 3 &&
           order.items[0] == 0 && order.items[1] == 2;
}

static double scale_of(const nnt_match *match)
{
    return nnt_match_scalar(match, 'Q', 1) * nnt_match_scalar(match, 'K', 1) *
           nnt_match_scalar(match, 'S', 1) / nnt_match_scalar(match, 'D', 1);
}

static bool suits_attention(const nnt_match *match)
{
    const nnt_shape *scores = nnt_match_shape(match, 'p');
    return (scores->rank == 3 || scores->rank == 4) &&
           nnt_shape_equal(scores, nnt_match_shape(match, 'w')) && is_operand(match, 'q', scores) &&
           is_operand(match, 't', scores) && is_operand(match, 'v', scores) &&
           has_last_axis_softmax(match, scores->rank) && isnormal((float)scale_of(match)) &&
           scale_of(match) > 0 && nnt_match_scalar(match, 'F', HIGHEST_FILL) <= HIGHEST_FILL &&
           (!nnt_match_has(match, 'k') || only_transposes_key(match));
}

/* A value with four axes. Scores with three have one head. */
static nnt_tensor *with_heads(const nnt_match *match, char letter)
{
    nnt_graph *graph = match->im->graph;
    size_t rank = nnt_match_shape(match, 'p')->rank;
    nnt_tensor *x = nnt_emit_rank(graph, nnt_match_tensor(match, letter), rank);
    const size_t *dims = x->type.shape.dims;
    return rank == 4 ? x : nnt_emit_reshape(graph, x, NNT_SHAPE(dims[0], 1, dims[1], dims[2]));
}

static nnt_tensor *join_heads(nnt_graph *graph, nnt_tensor *x, nnt_permute_attrs order)
{
    x = permute(graph, x, order);
    const size_t *dims = x->type.shape.dims;
    return nnt_emit_reshape(graph, x, NNT_SHAPE(dims[0], dims[1], dims[2] * dims[3]));
}

/* 1 where a score is filled in, and 0 where it is kept. */
static nnt_tensor *filled_places(const nnt_match *match)
{
    return nnt_match_has(match, 'h')
               ? with_heads(match, 'h')
               : nnt_emit_affine(match->im->graph, with_heads(match, 'o'), -1, 1);
}

/* Infinity is reached by overflow, since zero times it is no number. */
static nnt_tensor *mask_of_fill(nnt_graph *graph, nnt_tensor *filled, double fill)
{
    nnt_tensor *mask = nnt_emit_affine(graph, filled, (float)fmax(fill, -FLT_MAX), 0);
    return isinf(fill) ? nnt_emit_affine(graph, mask, 2, 0) : mask;
}

/* A query whose scores are all filled with one finite number weighs its keys alike, and passes no
 * gradient to them or to itself. Adding that number has the same effect only on a query of zeros.
 */
static nnt_tensor *zero_blind_queries(nnt_graph *graph, nnt_tensor *query, nnt_tensor *filled)
{
    nnt_shape rows = filled->type.shape;
    rows.dims[3] = 1;
    nnt_tensor *seen = nnt_emit_sum(graph, nnt_emit_affine(graph, filled, -1, 1), rows);
    nnt_tensor *sees = nnt_emit_divide(graph, seen, nnt_emit_affine(graph, seen, 1, 1e-20F));
    return nnt_emit_multiply(graph, query, sees);
}

static nnt_tensor *over_all_keys(nnt_graph *graph, nnt_tensor *mask, size_t keys)
{
    if (!mask || nnt_shape_last(&mask->type.shape) == keys)
        return mask;
    nnt_shape shape = mask->type.shape;
    shape.dims[3] = keys;
    return nnt_emit_expand(graph, mask, shape);
}

static nnt_tensor *lower_attention(const nnt_match *match)
{
    if (!suits_attention(match))
        return NULL;
    nnt_graph *graph = match->im->graph;
    nnt_tensor *query = with_heads(match, 'q');
    nnt_tensor *mask = nnt_match_has(match, 'm') ? with_heads(match, 'm') : NULL;
    if (nnt_match_has(match, 'F')) {
        double fill = nnt_match_scalar(match, 'F', 0);
        nnt_tensor *filled = filled_places(match);
        nnt_tensor *added = mask_of_fill(graph, filled, fill);
        mask = mask ? nnt_emit_add(graph, added, mask) : added;
        query = isinf(fill) ? query : zero_blind_queries(graph, query, filled);
    }
    nnt_tensor *key = nnt_match_has(match, 'k')
                          ? join_heads(graph, with_heads(match, 'k'), heads_inside)
                          : join_heads(graph, with_heads(match, 't'), transposed_heads_inside);
    nnt_tensor *value = with_heads(match, 'v');
    const size_t *dims = value->type.shape.dims;
    nnt_attention_attrs attrs = {.heads = dims[1], .scale = (float)scale_of(match)};
    nnt_shape apart = NNT_SHAPE(dims[0], query->type.shape.dims[2], dims[1], dims[3]);

    query = join_heads(graph, query, heads_inside);
    mask = over_all_keys(graph, mask, dims[2]);
    value = join_heads(graph, value, heads_inside);
    nnt_tensor *y = NNT_EMIT(graph, &nnt_op_attention, &attrs, query, key, value, mask);
    return permute(graph, nnt_emit_reshape(graph, y, apart), heads_inside);
}

const nnt_pattern nnt_attention_pattern = {attention_rules, lower_attention};
