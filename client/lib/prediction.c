/* Turns a model's first output into scores of classes, where it stands for classes. */
#include "client/lib/prediction.h"

#include <math.h>
#include <string.h>

static bool is_row(const nnt_shape *shape)
{
    size_t long_axes = 0;
    for (size_t axis = 0; axis < shape->rank; axis++)
        long_axes += shape->dims[axis] > 1;
    return long_axes <= 1;
}

/* The model's own, or else the type of its last layer, which may be a loss. */
static const char *loss_of(const nnt_model_info *model)
{
    if (*model->loss)
        return model->loss;
    for (size_t i = 0; i < model->n_layers; i++) {
        if (strcmp(model->layers[i]->name, model->outputs[0]->name) == 0)
            return model->layers[i]->type;
    }
    return "";
}

/* Mean squared error trains classifiers too, so several outputs count as values only if a table had
 * a column for each. */
static bool is_regression(const nnt_output_meaning *meaning, size_t n_values, size_t n_classes)
{
    if (strcmp(loss_of(meaning->model), "mse") != 0)
        return false;
    if (n_values == 1)
        return n_classes != 2;
    const Nnt__Pb__TableReading *table = meaning->known ? meaning->known->table : NULL;
    return n_classes == 0 && table && table->n_labels == n_values;
}

static void softmax(const float *logits, size_t count, float *chances)
{
    float highest = -INFINITY;
    for (size_t i = 0; i < count; i++)
        highest = fmaxf(highest, logits[i]);
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        chances[i] = expf(logits[i] - highest);
        sum += chances[i];
    }
    for (size_t i = 0; i < count; i++)
        chances[i] = (float)(chances[i] / sum);
}

/* A lone output is about class 1, against class 0. */
static void score_pair(float value, bool is_logit, float chances[2])
{
    float chance = is_logit ? 1 / (1 + expf(-value)) : value;
    chances[1] = isnan(chance) ? chance : fminf(fmaxf(chance, 0), 1);
    chances[0] = 1 - chances[1];
}

void nnt_prediction_interpret(const nnt_output_meaning *meaning, float *room,
                              nnt_prediction *prediction)
{
    const nnt_tensor *output = &prediction->outputs[0];
    const float *values = output->data;
    size_t n_values = nnt_shape_count(&output->shape);
    size_t n_classes = meaning->known ? meaning->known->n_classes : 0;
    prediction->scores = values;
    prediction->n_scores = n_values;
    prediction->is_regression = is_regression(meaning, n_values, n_classes);
    /* Scripts rely on getting the outputs themselves for plain arrays. */
    bool stays_raw = meaning->from_plain_array && n_classes == 0;
    if (prediction->is_regression || stays_raw || !is_row(&output->shape))
        return;

    bool is_cross = strncmp(loss_of(meaning->model), "cross", strlen("cross")) == 0;
    if (n_values == 1 && (n_classes == 2 || is_cross)) {
        score_pair(values[0], meaning->is_logits, room);
        prediction->scores = room;
        prediction->n_scores = 2;
    } else if (meaning->is_logits) {
        softmax(values, n_values, room);
        prediction->scores = room;
    }
    if (n_classes > 0 && n_classes <= prediction->n_scores) {
        prediction->classes = (const char *const *)meaning->known->classes;
        prediction->n_classes = n_classes;
    }
}
