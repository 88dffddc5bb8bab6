/* Small models and data for the end-to-end tests, and the files that hold them. */
#include "tests/e2e/samples.h"

#include <stdio.h>

#include "tests/e2e/ctl.h"

enum {
    NPY_PREFIX_BYTES = 10,
    NPY_HEADER_BYTES = 128
};

void write_npy(nnt_test_daemon *d, const char *name, const char *descr, const char *shape,
               const void *data, size_t size_bytes)
{
    static const unsigned char prefix[NPY_PREFIX_BYTES] = {
        0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, NPY_HEADER_BYTES - NPY_PREFIX_BYTES, 0};
    char *file = nnt_region_alloc(&d->region, NPY_HEADER_BYTES + size_bytes + 1, 1);
    assert_non_null(file);
    memcpy(file, prefix, sizeof prefix);
    sprintf(file + NPY_PREFIX_BYTES, "%-*s\n", NPY_HEADER_BYTES - NPY_PREFIX_BYTES - 1,
            text_of(d, "{'descr': '%s', 'fortran_order': False, 'shape': %s, }", descr, shape));
    memcpy(file + NPY_HEADER_BYTES, data, size_bytes);
    nnt_test_write(d, name, file, NPY_HEADER_BYTES + size_bytes);
}

floats read_floats(nnt_test_daemon *d, const char *name)
{
    size_t size_bytes = 0;
    const float *values = nnt_test_read(d, name, &size_bytes);
    return (floats){values, size_bytes / sizeof *values};
}

floats read_npy(nnt_test_daemon *d, const char *name)
{
    floats file = read_floats(d, name);
    const unsigned char *bytes = (const unsigned char *)file.values;
    assert_true(file.count * sizeof(float) > NPY_PREFIX_BYTES);
    assert_contains((const char *)bytes + NPY_PREFIX_BYTES, "'<f4'");
    size_t skipped = (NPY_PREFIX_BYTES + bytes[8] + 256U * bytes[9]) / sizeof(float);
    return (floats){file.values + skipped, file.count - skipped};
}

void write_blobs(nnt_test_daemon *d, const char *name, size_t samples)
{
    float *points = nnt_region_alloc(&d->region, samples * BLOB_FEATURES, sizeof *points);
    int32_t *labels = nnt_region_alloc(&d->region, samples, sizeof *labels);
    assert_true(points && labels);

    unsigned short seed[3] = {1, 2, (unsigned short)samples};
    for (size_t i = 0; i < samples; i++) {
        labels[i] = (int32_t)(i % BLOB_CLASSES);
        for (int axis = 0; axis < BLOB_FEATURES; axis++)
            points[i * BLOB_FEATURES + axis] = (float)(erand48(seed) + (axis == labels[i] ? 2 : 0));
    }
    write_npy(d, text_of(d, "%s.npy", name), "<f4", text_of(d, "(%zu, %d)", samples, BLOB_FEATURES),
              points, samples * BLOB_FEATURES * sizeof *points);
    write_npy(d, text_of(d, "%s-labels.npy", name), "<i4", text_of(d, "(%zu,)", samples), labels,
              samples * sizeof *labels);
}

void add_blobs(nnt_test_daemon *d, const char *name, size_t samples)
{
    write_blobs(d, name, samples);
    ctl(d, "dataset", "add", name, text_of(d, "%s.npy", name), "--labels",
        text_of(d, "%s-labels.npy", name));
}

void write_classifier(nnt_test_daemon *d)
{
    nnt_test_write_text(d, "classifier.ini",
                        "[model]\nloss = cross\nbatch_size = 8\n"
                        "[optimizer]\ntype = adam\nlearning_rate = 0.02\n"
                        "[in]\ntype = input\ninput_shape = 1:1:4\n"
                        "[hidden]\ntype = fully_connected\nunit = 16\nactivation = relu\n"
                        "[norm]\ntype = batch_normalization\nmomentum = 0.8\n"
                        "[drop]\ntype = dropout\ndropout_rate = 0.2\n"
                        "[out]\ntype = fully_connected\nunit = 3\nactivation = softmax\n");
}

void add_classifier(nnt_test_daemon *d, const char *name)
{
    write_classifier(d);
    ctl(d, "model", "add", name, "classifier.ini", "--seed", "1");
}

void add_heavy_model(nnt_test_daemon *d, const char *name)
{
    nnt_test_write_text(d, "heavy.ini",
                        "[model]\nloss = cross\nbatch_size = 8\n"
                        "[optimizer]\ntype = adam\nlearning_rate = 0.0001\n"
                        "[in]\ntype = input\ninput_shape = 1:1:4\n"
                        "[first]\ntype = fully_connected\nunit = 512\nactivation = relu\n"
                        "[second]\ntype = fully_connected\nunit = 512\nactivation = relu\n"
                        "[third]\ntype = fully_connected\nunit = 512\nactivation = relu\n"
                        "[out]\ntype = fully_connected\nunit = 3\nactivation = softmax\n");
    ctl(d, "model", "add", name, "heavy.ini", "--seed", "1");
}

floats weights_of(nnt_test_daemon *d, const char *model)
{
    ctl(d, "export", model, "exported.bin");
    return read_floats(d, "exported.bin");
}

floats outputs_of(nnt_test_daemon *d, const char *model, const char *input)
{
    ctl(d, "infer", model, input, "-o", "outputs.npy");
    return read_npy(d, "outputs.npy");
}

bool same_bits(floats a, floats b)
{
    return a.count == b.count &&
           memcmp((const char *)a.values, (const char *)b.values, a.count * sizeof(float)) == 0;
}
