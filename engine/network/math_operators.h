/* The functions behind the table of mathematical operators, and the details that they take. */
#pragma once

#include "engine/network/import.h"
#include "engine/ops/formula.h"
#include "engine/ops/line.h"

/* One element of a result, from one element of each input. An input that is left out is NaN. */
typedef double nnt_fold_fn(const void *context, const double *operands, size_t count);

/* Works out output 0 now if the inputs, which broadcast, are known. Returns whether the node is
 * done, as it also is after a failure. */
bool nnt_import_fold(nnt_import *im, nnt_element element, nnt_fold_fn *fold, const void *context);

/* The element of `small` that broadcasting puts at this place of `large`, both being row-major. */
size_t nnt_broadcast_index(const nnt_shape *large, const nnt_shape *small, size_t index);

/* What a program would hold for this result: integers truncate, and floats have 32 bits. */
double nnt_element_round(nnt_element element, double value);

/* Sets output 0 to a tensor that may need truncating, as the quotient of integers does. */
void nnt_import_set_truncated(nnt_import *im, nnt_element element, nnt_tensor *tensor);

/* math_elementwise.c */

typedef enum {
    NNT_ARITHMETIC_ADD,
    NNT_ARITHMETIC_SUBTRACT,
    NNT_ARITHMETIC_MULTIPLY,
    NNT_ARITHMETIC_DIVIDE,
    NNT_ARITHMETIC_MEAN,
    NNT_ARITHMETIC_MIN,
    NNT_ARITHMETIC_MAX,
} nnt_arithmetic;

/* Takes the next operand into a result. A mean is a sum until its end. */
double nnt_arithmetic_step(nnt_arithmetic kind, double so_far, double next);

typedef struct {
    double (*value)(double x);
    const nnt_op_def *op;
} nnt_function_detail;

void nnt_import_arithmetic(nnt_import *im); /* Its detail is an nnt_arithmetic. */
void nnt_import_function(nnt_import *im);   /* An nnt_function_detail. */
void nnt_import_formula(nnt_import *im);    /* An nnt_formula, whose result is like its inputs. */
void nnt_import_predicate(nnt_import *im);  /* An nnt_formula, whose result is boolean. */
void nnt_import_neg(nnt_import *im);
void nnt_import_reciprocal(nnt_import *im);
void nnt_import_pow(nnt_import *im);
void nnt_import_mod(nnt_import *im);
void nnt_import_clip(nnt_import *im);
void nnt_import_is_inf(nnt_import *im);

/* math_activation.c */

void nnt_import_activation(nnt_import *im); /* Its detail is the nnt_op_def. */
void nnt_import_gelu(nnt_import *im);
void nnt_import_leaky_relu(nnt_import *im);
void nnt_import_elu(nnt_import *im);
void nnt_import_celu(nnt_import *im);
void nnt_import_softsign(nnt_import *im);
void nnt_import_selu(nnt_import *im);
void nnt_import_hard_sigmoid(nnt_import *im);
void nnt_import_softmax(nnt_import *im);
void nnt_import_log_softmax(nnt_import *im);

/* math_reduce.c */

typedef struct {
    nnt_arithmetic kind;
    bool is_norm; /* The root of the sum of squares. */
} nnt_reduce_detail;

void nnt_import_reduce(nnt_import *im); /* Its detail is an nnt_reduce_detail. */
void nnt_import_place(nnt_import *im);  /* An nnt_line_kind. */
void nnt_import_cum_sum(nnt_import *im);
