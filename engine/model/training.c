/* The tables of training keys, and what follows from them. */
#include "engine/model/training.h"

#include "base/parse.h"
#include "engine/model/model.h"

#define FIELD(name) offsetof(nnt_training, name)

/* NNTrainer takes a smaller norm to mean no clipping. */
#define LEAST_CLIP_NORM 1e-6

#define MOST_LORA_RANK 1024

/* NNTrainer writes 0 for no scaling. */
static int parse_scale(const nnt_property *property, char *text, nnt_region *region, void *field)
{
    (void)property;
    (void)region;
    double value;
    if (!nnt_parse_double(text, &value))
        return -EINVAL;
    if (value == 0)
        value = 1;
    *(double *)field = value;
    return value >= NNT_LEAST_LOSS_SCALE && value <= NNT_MOST_LOSS_SCALE ? 0 : -EINVAL;
}

static const nnt_value_kind scale = {"a number from 1e-6 to 1e30", parse_scale};

static int parse_lora_rank(const nnt_property *property, char *text, nnt_region *region,
                           void *field)
{
    NNT_TRY(nnt_count.parse(property, text, region, field));
    return *(size_t *)field <= MOST_LORA_RANK ? 0 : -EINVAL;
}

static const nnt_value_kind lora_rank = {"a whole number from 1 to 1024", parse_lora_rank};

static int parse_positive(const nnt_property *property, char *text, nnt_region *region, void *field)
{
    NNT_TRY(nnt_real.parse(property, text, region, field));
    return *(double *)field > 0 ? 0 : -EINVAL;
}

static const nnt_value_kind positive = {"a number above 0, such as 16", parse_positive};

static const char *const best_by_names[] = {"accuracy", "loss", NULL};

const nnt_property nnt_training_properties[] = {
    {"clip_grad_by_norm", &nnt_non_negative, FIELD(clip_norm), "0",
     .doc = "the most that the norm of all gradients may be; 0 for no limit"},
    {"gradient_accumulation", &nnt_count, FIELD(batches_per_update), "1",
     .doc = "batches in an update"},
    {"dynamic_fine_tuning_threshold", &nnt_non_negative, FIELD(fine_tuning_threshold), "0",
     .doc = "skip a layer's update if its size relative to the weights is under this"},
    {"loss_scale", &scale, FIELD(loss_scale), "1", .doc = "the first value of the dynamic scale"},
    {"continue_train", &nnt_boolean, FIELD(continue_train), "false",
     .doc = "go on from the stored epoch, iteration and moments"},
    {"cache_frozen", &nnt_boolean, FIELD(cache_frozen), "true",
     .doc = "keep the outputs of frozen first layers on disk, for later epochs"},
    {"keep_best", &nnt_boolean, FIELD(keep_best), "false",
     .doc = "end with the epoch that did best on validation"},
    {"best_by", &nnt_choice, FIELD(best_by), "accuracy", "what makes an epoch the best",
     best_by_names},
    {"early_stopping_patience", &nnt_index, FIELD(patience), "0",
     .doc = "stop after so many epochs without a lower validation loss; 0 for never"},
    {"early_stopping_min_delta", &nnt_non_negative, FIELD(min_delta), "0",
     .doc = "a loss counts as lower only by more than this"},
    {"class_weights", &nnt_weight_list, FIELD(class_weights), NULL,
     .doc = "how much each class of the first output counts in the loss"},
    {"ignore_label", &nnt_real, FIELD(ignore_label), "-100",
     .doc = "the class number that marks padding, where cross-entropy takes logits"},
    {"stop_gradient", &nnt_word_list, FIELD(stop_gradient), NULL,
     .doc = "layers' outputs, and weights, that count as constants"},
    {"freeze", &nnt_pattern_list, FIELD(tuning.freeze), NULL, .doc = "weights that do not train"},
    {"tune", &nnt_pattern_list, FIELD(tuning.tune), NULL, .doc = "the only weights that train"},
    {"biases_only", &nnt_boolean, FIELD(tuning.biases_only), "false",
     .doc = "of the pretrained weights, train only the biases"},
    {"lora", &nnt_pattern_list, FIELD(tuning.lora), NULL,
     .doc = "weights that get an adapter, which trains in place of the pretrained weights"},
    {"lora_rank", &lora_rank, FIELD(tuning.lora_rank), "8", .doc = "the rank of those adapters"},
    {"lora_alpha", &positive, FIELD(tuning.lora_alpha), NULL,
     .doc = "they are scaled by this over their rank; by default they are not scaled"},
    {"lora_sequences", &nnt_boolean, FIELD(tuning.lora_sequences), "false",
     .doc = "lora also reaches the recurrent nodes and 1-D convolutions of a network"},
    {0},
};

const nnt_property nnt_layer_training_properties[] = {
    {"clip_grad_by_norm", &nnt_non_negative, offsetof(nnt_layer_training, clip_norm), "0",
     .doc = "clip its gradients, by the norm of all that are clipped; the model's value wins"},
    {"loss_scale", &scale, offsetof(nnt_layer_training, loss_scale), "1",
     .doc = "for NNTrainer's files; the model's value always wins"},
    {0},
};

float nnt_clip_norm(const nnt_training *model, const nnt_layer_training *layer)
{
    double norm = model->clip_norm > 0 ? model->clip_norm : layer->clip_norm;
    return norm > LEAST_CLIP_NORM ? (float)norm : 0;
}

static int add_gradient_sums(nnt_variables *variables, nnt_error *err)
{
    size_t count = variables->count;
    for (size_t i = 0; i < count; i++) {
        nnt_variable *weight = variables->items[i];
        if (!weight->trained)
            continue;
        weight->gradient_sum = nnt_add_state_variable(variables, weight, "gradient_sum");
        if (!weight->gradient_sum)
            return nnt_fail_memory(err);
    }
    return 0;
}

int nnt_model_prepare_training(nnt_model *model, nnt_error *err)
{
    nnt_training *training = &model->training;
    const nnt_section *section = nnt_description_find(model->description, NNT_SECTION_MODEL);
    training->scales_loss = training->loss_scale != 1 || model->precision.half_activations;
    training->tracks_best = training->keep_best || nnt_section_find(section, "save_best_path");

    if (training->class_weights.count && !model->n_labels)
        return nnt_section_fail(section, "class_weights", err, "the model has no loss to weigh");
    NNT_TRY(nnt_model_apply_tuning(model, err));
    NNT_TRY(nnt_optimizer_add_state(&model->optimizer, &model->variables, err));
    return training->batches_per_update > 1 ? add_gradient_sums(&model->variables, err) : 0;
}
