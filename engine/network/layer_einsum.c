/* Einsum of one or two operands, as sums, permutations and a stack of matrix products. */
#include "engine/network/layer_operators.h"

#include <ctype.h>
#include <string.h>

#include "engine/network/shape.h"
#include "engine/ops/batch_matmul.h"
#include "engine/ops/broadcast.h"

enum {
    LABELS = 128, /* A label is an ASCII letter, or a digit for an axis that "..." stands for. */
    MAX_OPERANDS = 2,
};

/* The labels of some axes, as a string. Joining two terms of a tensor each always fits. */
typedef struct {
    char labels[2 * NNT_MAX_RANK + 1];
} term;

typedef struct {
    term inputs[MAX_OPERANDS];
    term output;
    size_t unnamed; /* The most axes that "..." stands for. */
    size_t lengths[LABELS];
} equation;

static bool has(const term *t, char label)
{
    return strchr(t->labels, label) != NULL;
}

static void append(term *t, char label)
{
    size_t count = strlen(t->labels);
    if (count + 1 < sizeof t->labels)
        t->labels[count] = label;
}

/* The labels of `from` that `other` has, or else those that it lacks. */
static term filter(term from, term other, bool present)
{
    term kept = {0};
    for (const char *label = from.labels; *label; label++) {
        if (has(&other, *label) == present)
            append(&kept, *label);
    }
    return kept;
}

static term join(term first, term second)
{
    for (const char *label = second.labels; *label; label++)
        append(&first, *label);
    return first;
}

/* Unnamed axes line up on the right, so they count down. */
static void append_unnamed(term *t, size_t count)
{
    while (count-- > 0)
        append(t, (char)('0' + count));
}

static term read_term(nnt_import *im, const char *text, size_t length, size_t unnamed)
{
    term t = {0};
    for (size_t i = 0; i < length; i++) {
        if (strncmp(text + i, "...", 3) == 0 && (!unnamed || !has(&t, '0'))) {
            append_unnamed(&t, unnamed);
            i += 2;
        } else if (isascii(text[i]) && isalpha(text[i]) && !has(&t, text[i])) {
            append(&t, text[i]);
        } else if (text[i] != ' ') {
            nnt_import_fail(im, "each term of its equation must have letters that all differ");
        }
    }
    return t;
}

/* Returns where the term ends. */
static const char *read_operand(nnt_import *im, equation *e, size_t input, const char *text)
{
    const nnt_shape *shape = &nnt_import_tensor(im, input)->type.shape;
    size_t length = strcspn(text, ",-");
    term named = read_term(im, text, length, 0);
    size_t unnamed = strlen(named.labels) < shape->rank ? shape->rank - strlen(named.labels) : 0;
    e->unnamed = unnamed > e->unnamed ? unnamed : e->unnamed;
    e->inputs[input] = read_term(im, text, length, unnamed);
    const char *labels = e->inputs[input].labels;
    if (strlen(labels) != shape->rank)
        nnt_import_fail(im, "its equation does not fit its input %zu, of shape %s", input,
                        NNT_SHAPE_TEXT(*shape));
    for (size_t axis = 0; axis < shape->rank && !nnt_import_failed(im); axis++) {
        size_t *so_far = &e->lengths[(unsigned char)labels[axis]];
        if (*so_far <= 1)
            *so_far = shape->dims[axis];
        else if (shape->dims[axis] != 1 && shape->dims[axis] != *so_far)
            nnt_import_fail(im, "an axis has both the lengths %zu and %zu", *so_far,
                            shape->dims[axis]);
    }
    return text + length;
}

/* Without an arrow, the output has the unnamed axes and then the letters that appear once. */
static term implied_output(const equation *e)
{
    term output = {0};
    append_unnamed(&output, e->unnamed);
    for (int code = 'A'; code <= 'z'; code++) {
        char label = (char)code;
        if (has(&e->inputs[0], label) != has(&e->inputs[1], label))
            append(&output, label);
    }
    return output;
}

static void check_output(nnt_import *im, const equation *e)
{
    if (strlen(e->output.labels) > NNT_MAX_RANK)
        nnt_import_fail(im, "its result is over the limit of %d axes", NNT_MAX_RANK);
    for (const char *label = e->output.labels; *label; label++) {
        if (!e->lengths[(unsigned char)*label])
            nnt_import_fail(im, "no input has the axis %c of its output", *label);
    }
    for (size_t i = 0; i < im->node->n_inputs; i++) {
        nnt_batch_place place = nnt_batch_of_input(im, i);
        if (place.run && !has(&e->output, e->inputs[i].labels[place.axis]))
            nnt_import_fail(im, "it works along the batch");
    }
}

static void read_equation(nnt_import *im, equation *e)
{
    const char *text = read_operand(im, e, 0, nnt_import_string(im, "equation", ""));
    if ((*text == ',') != (nnt_import_input(im, 1) != NULL))
        nnt_import_fail(im, "its equation must have a term for each input");
    else if (*text == ',')
        text = read_operand(im, e, 1, text + 1);
    if (!*text)
        e->output = implied_output(e);
    else if (strncmp(text, "->", 2) == 0)
        e->output = read_term(im, text + 2, strlen(text + 2), e->unnamed);
    else
        nnt_import_fail(im, "its equation must have a term for each input");
    check_output(im, e);
}

/* `t` must be within the limit of axes. */
static nnt_shape shape_of(const equation *e, term t)
{
    nnt_shape shape = {0};
    for (const char *label = t.labels; *label; label++)
        shape.dims[shape.rank++] = e->lengths[(unsigned char)*label];
    return shape;
}

static size_t count_of(const equation *e, term t)
{
    nnt_shape shape = shape_of(e, t);
    return nnt_shape_count(&shape);
}

/* `to` has the labels of `from`, in another order. */
static nnt_value reorder(nnt_import *im, const nnt_value *x, term from, term to)
{
    size_t axes[NNT_MAX_RANK] = {0};
    for (size_t i = 0; to.labels[i]; i++)
        axes[i] = (size_t)(strchr(from.labels, to.labels[i]) - from.labels);
    return nnt_import_failed(im) ? *x : nnt_value_permute(im, x, axes);
}

/* An operand with the axes `wanted`, having summed along its others. */
static nnt_value arrange(nnt_import *im, const equation *e, size_t input, term wanted)
{
    term from = e->inputs[input];
    nnt_shape shape = shape_of(e, from);
    nnt_value x = nnt_value_expand(im, nnt_import_input(im, input), shape);
    for (size_t axis = 0; axis < shape.rank; axis++) {
        if (!has(&wanted, from.labels[axis]))
            shape.dims[axis] = 1;
    }
    if (!nnt_shape_equal(&shape, &x.shape))
        x = nnt_value_of_tensor(x.element,
                                nnt_emit_sum(im->graph, nnt_value_tensor(im, &x), shape));
    term kept = filter(from, wanted, true);
    x = nnt_value_reshape(im, &x, shape_of(e, kept));
    return reorder(im, &x, kept, wanted);
}

static nnt_tensor *as_matrices(nnt_import *im, const equation *e, size_t input, term stack,
                               term rows, term columns)
{
    nnt_value x = arrange(im, e, input, join(join(stack, rows), columns));
    nnt_shape shape = NNT_SHAPE(count_of(e, stack), count_of(e, rows), count_of(e, columns));
    x = nnt_value_reshape(im, &x, shape);
    return nnt_value_tensor(im, &x);
}

static nnt_value multiply(nnt_import *im, const equation *e)
{
    term shared = filter(e->inputs[0], e->inputs[1], true);
    term stack = filter(shared, e->output, true);
    term inner = filter(shared, e->output, false);
    term rows = filter(e->output, e->inputs[1], false);
    term columns = filter(e->output, e->inputs[0], false);
    nnt_tensor *a = as_matrices(im, e, 0, stack, rows, inner);
    nnt_tensor *b = as_matrices(im, e, 1, stack, inner, columns);
    nnt_value y = nnt_value_of_tensor(nnt_import_input(im, 0)->element,
                                      nnt_emit_batch_matmul(im->graph, a, b));
    term product = join(join(stack, rows), columns);
    y = nnt_value_reshape(im, &y, shape_of(e, product));
    return reorder(im, &y, product, e->output);
}

void nnt_import_einsum(nnt_import *im)
{
    equation e = {0};
    read_equation(im, &e);
    if (nnt_import_failed(im))
        return;
    nnt_import_result(im,
                      nnt_import_input(im, 1) ? multiply(im, &e) : arrange(im, &e, 0, e.output));
}
