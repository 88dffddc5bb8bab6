/* Generates branching models from a seed. */
#include "tests/engine/harness.h"

#include <stdio.h>

#include "engine/graph/random.h"

/* Each keeps the shape 4:H:4, so any layer can read any earlier one. */
static const char *const one_input[] = {
    "type=conv2d filters=4 kernel_size=3,3 padding=same",
    "type=conv2d filters=4 kernel_size=1,1 disable_bias=true",
    "type=conv2d filters=4 kernel_size=2,2 dilation=2,1 padding=same trainable=false",
    "type=fully_connected unit=4",
    "type=fully_connected unit=4 weight_regularizer=l2norm weight_regularizer_constant=0.01",
    "type=batch_normalization",
    "type=batch_normalization axis=2",
    "type=batch_normalization axis=3",
    "type=pooling2d pooling=max pool_size=2,2 padding=same",
    "type=pooling2d pooling=average pool_size=3,2 padding=same",
    "type=dropout dropout_rate=0.3",
    "type=conv2d filters=4 kernel_size=3,2 padding=same groups=2",
    "type=depthwiseconv2d kernel_size=3,3 padding=same",
    "type=conv2dtranspose filters=4 kernel_size=3,3 padding=1",
    "type=fully_connected unit=4 lora_rank=2",
    "type=layer_normalization axis=1,2,3",
    "type=rmsnorm axis=2,3",
    "type=permute direction=3,2,1",
    "type=channel_shuffle split_number=2",
    "type=sin",
    "type=negative",
    "type=identity",
};

static const char *const two_inputs[] = {
    "type=addition", "type=addition", "type=add", "type=subtract", "type=multiply", "type=swiglu",
};

static const char *const activations[] = {"none",    "none",    "relu", "relu",      "tanh",
                                          "sigmoid", "softmax", "gelu", "leaky_relu"};

static size_t pick(uint64_t *state, size_t count)
{
    *state = nnt_random_mix(*state, 1);
    return *state % count;
}

char *harness_random_model(uint64_t state, size_t height)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    assert_non_null(out);
    fprintf(out, "[model] loss=mse [optimizer] type=sgd [l0] type=input input_shape=4:%zu:4 ",
            height);
    size_t layers = 4 + pick(&state, 9);
    for (size_t i = 1; i <= layers; i++) {
        size_t first = pick(&state, 3) ? i - 1 : pick(&state, i);
        fprintf(out, "[l%zu] input_layers=l%zu", i, first);
        if (pick(&state, 3) == 0) {
            fprintf(out, ",l%zu ", pick(&state, i));
            fputs(two_inputs[pick(&state, NNT_COUNT(two_inputs))], out);
        } else {
            fprintf(out, " %s", one_input[pick(&state, NNT_COUNT(one_input))]);
        }
        fprintf(out, " activation=%s ", activations[pick(&state, NNT_COUNT(activations))]);
    }
    fclose(out);
    return text;
}
