/* Checks, plans and runs models within bounds that keep each input quick. */
#include "tests/fuzz/models.h"

#include <ini.h>
#include <string.h>

#include "base/io.h"
#include "engine/model/backbone.h"

enum {
    MAX_PLANNED_LAYERS = 64,
    MAX_RUN_BYTES = 1 << 20, /* Even the smallest arena has a quarter of this as slack. */
    MAX_RUN_NODES = 1000,
    BATCH = 2,
};

/* By the cost model, since a small arena does not bound the work. */
static const double max_run_seconds = 2e-3;

static const nnt_origin origin = {"model.ini", 1};

typedef struct {
    nnt_description *description;
    nnt_error *err;
    int rc;
} reading;

static int set_key(nnt_description *description, char *path, const char *key, const char *value,
                   nnt_error *err)
{
    nnt_section *section;
    NNT_TRY(nnt_description_open(description, strsep(&path, "/"), origin, &section, err));
    if (!path)
        return nnt_description_set(description, section, key, value, origin, err);
    nnt_description *backbone = nnt_section_backbone(section);
    return backbone ? set_key(backbone, path, key, value, err) : nnt_fail_memory(err);
}

static int take_key(void *context, const char *section, const char *key, const char *value)
{
    reading *in = context;
    NNT_AUTO_FREE char *path = nnt_strdup(section);
    if (in->rc == 0)
        in->rc =
            path ? set_key(in->description, path, key, value, in->err) : nnt_fail_memory(in->err);
    return 1;
}

int fuzz_describe(const char *text, nnt_description **out, nnt_error *err)
{
    NNT_AUTO(nnt_description) description = nnt_description_new();
    if (!description)
        return nnt_fail_memory(err);
    reading in = {description, err, 0};
    /* Lines that are not INI are skipped: refusing those is the client's job. */
    ini_parse_string(text, take_key, &in);
    NNT_TRY(in.rc);
    *out = NNT_MOVE(description);
    return 0;
}

typedef struct {
    nnt_source source;
    const nnt_model *model;
} zero_source;

/* Zero is a valid value, index and class alike. */
static int read_zeros(const nnt_source *source, size_t slot, uint64_t position, size_t thread,
                      float *out, nnt_error *err)
{
    (void)position;
    (void)thread;
    (void)err;
    const nnt_model *model = ((const zero_source *)source)->model;
    memset(out, 0, nnt_shape_count(&model->slots[slot].shape) * sizeof *out);
    return 0;
}

static int run_batch(nnt_session *session, nnt_mode mode, nnt_error *err)
{
    const nnt_model *model = nnt_session_model(session);
    NNT_AUTO_REGION region = {0};
    float **outputs = nnt_region_alloc(&region, model->n_outputs, sizeof *outputs);
    if (!outputs)
        return nnt_fail_memory(err);
    for (size_t i = 0; mode == NNT_MODE_INFER && i < model->n_outputs; i++) {
        size_t count = BATCH * nnt_shape_count(&model->outputs[i].shape);
        outputs[i] = nnt_region_alloc(&region, count, sizeof **outputs);
        if (!outputs[i])
            return nnt_fail_memory(err);
    }
    zero_source zeros = {{read_zeros}, model};
    nnt_step step = {.source = &zeros.source, .learning_rate = 0.01, .outputs = outputs};
    return nnt_session_run(session, mode, BATCH, &step, err);
}

static int try_mode(const nnt_model *model, nnt_mode mode, fuzz_loader *load, int fd,
                    nnt_error *err)
{
    nnt_fit_request request = {
        .model = model,
        .target = {.kernels = &nnt_kernels_ref, .threads = 1},
        .plain = !model->memory_optimization,
        .mode = mode,
        .batch = BATCH,
        .arena_bytes = NNT_NO_LIMIT,
    };
    NNT_AUTO(nnt_fit) fit = NULL;
    NNT_TRY(nnt_fit_new(&request, &fit, err));
    if (fit->unlimited_bytes > MAX_RUN_BYTES || fit->n_nodes > MAX_RUN_NODES ||
        fit->unlimited_seconds > max_run_seconds)
        return 0;

    nnt_session_options options = {&nnt_kernels_ref, 1, .plain = request.plain, .fit = fit};
    NNT_AUTO(nnt_session) session = NULL;
    NNT_TRY(nnt_session_new(model, &options, &session, err));
    nnt_session_initialize(session, 1);
    if (load)
        NNT_TRY(load(session, fd, err));
    return run_batch(session, mode, err);
}

int fuzz_model(nnt_description *description, fuzz_loader *load, int fd, nnt_error *err)
{
    NNT_AUTO(nnt_model) model = NULL;
    NNT_TRY(nnt_model_new(description, NULL, &model, err));
    if (model->n_layers > MAX_PLANNED_LAYERS)
        return 0;
    return try_mode(model, model->n_labels ? NNT_MODE_TRAIN : NNT_MODE_INFER, load, fd, err);
}

int fuzz_weights(fuzz_loader *load, int fd, nnt_error *err)
{
    static const char text[] = "[model]\nloss = mse\n"
                               "[optimizer]\ntype = adam\n"
                               "[in]\ntype = input\ninput_shape = 1:1:3\n"
                               "[fc]\ntype = fully_connected\nunit = 2\n"
                               "[norm]\ntype = batch_normalization\n";
    nnt_description *description;
    NNT_TRY(fuzz_describe(text, &description, err));
    return fuzz_model(description, load, fd, err);
}

static int load_stored(nnt_session *session, int fd, nnt_error *err)
{
    const nnt_variables *variables = &nnt_session_model(session)->variables;
    for (size_t i = 0; i < variables->count; i++) {
        const nnt_variable *variable = variables->items[i];
        if (!variable->stored || variable->role == NNT_OPTIMIZER_STATE)
            continue;
        size_t count = nnt_shape_count(&variable->type.shape);
        NNT_AUTO_FREE float *values = nnt_calloc(count, sizeof *values);
        if (!values)
            return nnt_fail_memory(err);
        NNT_TRY(nnt_stored_array_load(variable->stored, fd, 0, count, values, err));
    }
    return 0;
}

static int try_network(nnt_skeleton skeleton, const char *text, int fd, nnt_error *err)
{
    nnt_description *description;
    NNT_TRY(fuzz_describe(text, &description, err));
    nnt_description_find(description, "net")->network = skeleton;
    return fuzz_model(description, load_stored, fd, err);
}

static int find_own_file(void *context, const char *location, const nnt_file_range **range,
                         nnt_error *err)
{
    (void)location;
    (void)err;
    *range = context;
    return 0;
}

int fuzz_network(fuzz_network_reader *read, const uint8_t *data, size_t size_bytes, nnt_error *err)
{
    NNT_AUTO_CLOSE int fd = fuzz_open(data, size_bytes);
    nnt_file_range range = {0, size_bytes};
    NNT_AUTO_REGION region = {0};
    nnt_skeleton skeleton;
    NNT_TRY(
        read(&(nnt_network_file){fd, range, find_own_file, &range, 0}, &region, &skeleton, err));
    NNT_TRY(try_network(skeleton, "[net]\nbackbone = file\n", fd, err));
    return try_network(skeleton, "[model]\nloss = mse\n[net]\nbackbone = file\ntrainable = true\n",
                       fd, err);
}
