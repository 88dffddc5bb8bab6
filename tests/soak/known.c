/* Weight (i, j) is the version plus (i + j) % 7, and so is bias j, as row i = width. A sample is 1
 * at one place and 0 elsewhere. All sums are small whole numbers, exact in any order. */
#include "tests/soak/known.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/io.h"

#define DESCRIPTION "known.ini"

enum {
    BIN_COUNTERS_BYTES = 8 /* The epoch and iteration that end a .bin file. */
};

void soak_known_describe(nnt_test_daemon *daemon)
{
    nnt_test_write_text(daemon, DESCRIPTION,
                        "[model]\ntype = NeuralNetwork\nloss = mse\nbatch_size = 2\n"
                        "[optimizer]\ntype = sgd\n"
                        "[in]\ntype = input\ninput_shape = 1:1:1\n"
                        "[fc]\ntype = fully_connected\nunit = 1\n");
}

static float weight_at(unsigned version, size_t row, size_t column)
{
    return (float)(version + (row + column) % 7);
}

static size_t weights_bytes(size_t width)
{
    return (width + 1) * width * sizeof(float);
}

static float *make_weights(size_t width, unsigned version)
{
    float *weights = nnt_malloc(weights_bytes(width));
    for (size_t row = 0; weights && row <= width; row++) {
        for (size_t column = 0; column < width; column++)
            weights[row * width + column] = weight_at(version, row, column);
    }
    return weights;
}

static int identify(const float *weights, size_t width, unsigned *version, nnt_error *err)
{
    *version = (unsigned)weights[0];
    NNT_AUTO_FREE float *expected = make_weights(width, *version);
    if (!expected)
        return nnt_fail_memory(err);
    if (memcmp((const void *)weights, (const void *)expected, weights_bytes(width)) != 0)
        return soak_wrong(err, "the weights begin as version %u, and go on otherwise", *version);
    return 0;
}

static void name_own_file(const soak_client *client, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/client-%u.bin", client->crowd->daemon->folder, client->number);
}

int soak_known_add(soak_client *client, const char *model, size_t width, unsigned version,
                   nnt_error *err)
{
    char path[PATH_MAX];
    name_own_file(client, path);
    NNT_AUTO_FREE float *weights = make_weights(width, version);
    NNT_AUTO_FREE char *description = nnt_format("%s/" DESCRIPTION, client->crowd->daemon->folder);
    NNT_AUTO_FREE char *file = nnt_format("weights=%s", path);
    NNT_AUTO_FREE char *inputs = nnt_format("in.input_shape=1:1:%zu", width);
    NNT_AUTO_FREE char *outputs = nnt_format("fc.unit=%zu", width);
    if (!weights || !description || !file || !inputs || !outputs)
        return nnt_fail_memory(err);
    NNT_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || nnt_write_all(fd, weights, weights_bytes(width)) < 0)
        return nnt_fail_errno(err, "cannot write %s", path);
    return nnt_model_add(client->nnt, model, description, NNT_OPTIONS(file, inputs, outputs), NULL,
                         err);
}

int soak_known_replace(soak_client *client, const char *model, size_t width, unsigned version,
                       nnt_error *err)
{
    NNT_AUTO_FREE float *weights = make_weights(width, version);
    if (!weights)
        return nnt_fail_memory(err);
    const nnt_tensor values[] = {
        {.data = weights, .dtype = NNT_FLOAT32, .shape = {2, {width, width}}},
        {.data = weights + width * width, .dtype = NNT_FLOAT32, .shape = {1, {width}}},
    };
    return nnt_variables_write(client->nnt, model, NNT_OPTIONS("fc:weight", "fc:bias"), values,
                               NNT_COUNT(values), NULL, NULL, err);
}

static int read_variable(soak_client *client, const char *model, const char *name, float *values,
                         size_t count, nnt_error *err)
{
    __attribute__((cleanup(nnt_tensor_clear))) nnt_tensor tensor = {0};
    NNT_TRY(nnt_variable_read(client->nnt, model, name, NULL, &tensor, err));
    if (nnt_shape_count(&tensor.shape) != count)
        return soak_wrong(err, "%s of %s has the wrong size", name, model);
    memcpy(values, tensor.data, count * sizeof *values);
    return 0;
}

int soak_known_read(soak_client *client, const char *model, size_t width, unsigned *version,
                    nnt_error *err)
{
    NNT_AUTO_FREE float *weights = nnt_malloc(weights_bytes(width));
    if (!weights)
        return nnt_fail_memory(err);
    NNT_TRY(read_variable(client, model, "fc:weight", weights, width * width, err));
    NNT_TRY(read_variable(client, model, "fc:bias", weights + width * width, width, err));
    return identify(weights, width, version, err);
}

int soak_export(soak_client *client, const char *model, void *data, size_t size_bytes,
                nnt_error *err)
{
    char path[PATH_MAX];
    name_own_file(client, path);
    NNT_TRY(nnt_model_export(client->nnt, model, path, NULL, err));
    NNT_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat about;
    if (fd < 0 || fstat(fd, &about) < 0)
        return nnt_fail_errno(err, "cannot open %s", path);
    if ((size_t)about.st_size != size_bytes)
        return soak_wrong(err, "the export of %s has %zu bytes, expected %zu", model,
                          (size_t)about.st_size, size_bytes);
    if (nnt_read_all(fd, data, size_bytes) < 0)
        return nnt_fail_errno(err, "cannot read %s", path);
    soak_count(client, SOAK_EXPORTS, 1);
    return 0;
}

int soak_known_export(soak_client *client, const char *model, size_t width, unsigned *version,
                      nnt_error *err)
{
    size_t size_bytes = weights_bytes(width) + BIN_COUNTERS_BYTES;
    NNT_AUTO_FREE float *weights = nnt_calloc(1, size_bytes);
    if (!weights)
        return nnt_fail_memory(err);
    NNT_TRY(soak_export(client, model, weights, size_bytes, err));
    return identify(weights, width, version, err);
}

static float output_at(unsigned version, size_t width, size_t place, size_t column)
{
    return weight_at(version, place, column) + weight_at(version, width, column);
}

int soak_known_infer(soak_client *client, const char *model, size_t width, size_t samples,
                     unsigned *version, nnt_error *err)
{
    size_t first = soak_random_below(&client->random, (unsigned)width);
    NNT_AUTO_FREE float *values = nnt_calloc(samples * width, sizeof *values);
    if (!values)
        return nnt_fail_memory(err);
    for (size_t sample = 0; sample < samples; sample++)
        values[sample * width + (first + sample) % width] = 1;
    nnt_tensor input = {.data = values, .dtype = NNT_FLOAT32, .shape = {2, {samples, width}}};
    __attribute__((cleanup(nnt_tensor_clear))) nnt_tensor output = {0};
    NNT_TRY(nnt_infer(client->nnt, model, &input, 1, &output, 1, err));
    if (nnt_shape_count(&output.shape) != samples * width)
        return soak_wrong(err, "the answer of %s has the wrong size", model);

    const float *got = output.data;
    *version = (unsigned)(got[0] - output_at(0, width, first, 0)) / 2;
    for (size_t sample = 0; sample < samples; sample++) {
        for (size_t column = 0; column < width; column++) {
            if (*got++ != output_at(*version, width, (first + sample) % width, column))
                return soak_wrong(err, "%s: output %zu of sample %zu is not of version %u", model,
                                  column, sample, *version);
        }
    }
    soak_count(client, SOAK_ANSWERS, 1);
    return 0;
}
