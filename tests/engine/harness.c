/* Builds models for tests and checks their gradients. */
#include "tests/engine/harness.h"

#include "engine/graph/random.h"

static int read_word(nnt_description *description, char *word, nnt_origin origin,
                     nnt_section **section, nnt_error *err)
{
    if (*word == '[') {
        word[strlen(word) - 1] = '\0';
        return nnt_description_open(description, word + 1, origin, section, err);
    }
    char *value = strchr(word, '=');
    assert_true(value && *section);
    *value++ = '\0';
    return nnt_description_set(description, *section, word, value, origin, err);
}

static int read_words(nnt_description *description, char **rest, nnt_origin *origin, nnt_error *err)
{
    nnt_section *section = NULL;
    for (char *word; (word = strtok_r(NULL, " ", rest)) && *word != '}';) {
        origin->line++;
        if (*word != '{') {
            NNT_TRY(read_word(description, word, *origin, &section, err));
            continue;
        }
        assert_non_null(section);
        NNT_TRY(nnt_description_set(description, section, "backbone", "b.ini", *origin, err));
        NNT_TRY(read_words(nnt_section_backbone(section), rest, origin, err));
    }
    return 0;
}

static int describe(const char *text, nnt_description **out, nnt_error *err)
{
    NNT_AUTO(nnt_description) description = nnt_description_new();
    NNT_AUTO_FREE char *words = nnt_strdup(text);
    assert_true(description && words);
    char *rest = words;
    NNT_TRY(read_words(description, &rest, &(nnt_origin){"m.ini", 0}, err));
    *out = NNT_MOVE(description);
    return 0;
}

nnt_description *harness_description(const char *text)
{
    nnt_description *description = NULL;
    nnt_error err;
    assert_ok(describe(text, &description, &err), err);
    return description;
}

int harness_read(const char *text, nnt_model **out, nnt_error *err)
{
    nnt_description *description;
    NNT_TRY(describe(text, &description, err));
    return nnt_model_new(description, NULL, out, err);
}

nnt_model *harness_model(const char *text)
{
    nnt_model *model = NULL;
    nnt_error err;
    if (harness_read(text, &model, &err) < 0)
        fail_msg("%s: %s", text, err.message);
    return model;
}

void harness_expect_refusal(const char *text, const char *cause)
{
    NNT_AUTO(nnt_model) model = NULL;
    nnt_error err;
    if (harness_read(text, &model, &err) == 0)
        fail_msg("accepted: %s", text);
    assert_contains(err.message, cause);
}

const nnt_kernels *harness_kernels(void)
{
    static const nnt_kernels *kernels;
    nnt_error err;
    if (!kernels)
        assert_ok(nnt_kernels_select(&kernels, &err), err);
    return kernels;
}

nnt_session *harness_session(const nnt_model *model, bool plain)
{
    const nnt_kernels *best = harness_kernels();
    nnt_session_options options = {plain ? &nnt_kernels_ref : best, plain ? 1 : 3, .plain = plain};
    nnt_session *session;
    nnt_error err;
    assert_ok(nnt_session_new(model, &options, &session, &err), err);
    nnt_session_initialize(session, 1);
    return session;
}

float harness_value(uint64_t key, size_t index)
{
    return (float)(nnt_random_mix(key, index) >> 40) / (1 << 23) - 1;
}

static float sample_value(const nnt_port *port, uint64_t key, size_t index)
{
    size_t classes = nnt_shape_last(&port->shape);
    if (port->kind == NNT_LABEL_CLASSES)
        return nnt_random_mix(key, index / classes) % classes == index % classes ? 1.0F : 0.0F;
    if (port->kind == NNT_LABEL_NUMBERS)
        return (float)(nnt_random_mix(key, index) % port->classes);
    if (port->kind == NNT_LABEL_CHANCES)
        return fabsf(harness_value(key, index));
    if (strncmp(port->name, "index", 5) == 0 && port->kind == NNT_LABEL_VALUES)
        return (float)(nnt_random_mix(key, index) % 3);
    return harness_value(key, index);
}

static int read_sample(const nnt_source *source, size_t slot, uint64_t position, size_t thread,
                       float *out, nnt_error *err)
{
    (void)thread;
    (void)err;
    const harness_source *samples = (const harness_source *)source;
    const nnt_port *port = &samples->ports[slot];
    size_t count = nnt_shape_count(&port->shape);
    for (size_t i = 0; i < count; i++)
        out[i] = samples->fixed ? samples->fixed[slot][position * count + i]
                                : sample_value(port, nnt_random_mix(slot + 100, position), i);
    return 0;
}

harness_source harness_samples(const nnt_port *ports)
{
    return (harness_source){.source.read = read_sample, .ports = ports};
}

void harness_randomize(nnt_arena *arena, const nnt_variables *variables)
{
    for (size_t v = 0; v < variables->count; v++) {
        const nnt_variable *variable = variables->items[v];
        if (variable->role != NNT_WEIGHT)
            continue;
        /* What starts at one may have to stay positive. */
        float centre = variable->initializer == NNT_INIT_ONES ? 1.2F : 0;
        for (size_t i = 0; i < nnt_shape_count(&variable->type.shape); i++) {
            float value = centre + 0.7F * harness_value(v, i);
            nnt_arena_write(arena, variable, i, 1, &value);
        }
    }
}

float *harness_values(nnt_arena *arena, const nnt_variable *variable)
{
    size_t count = nnt_shape_count(&variable->type.shape);
    float *values = nnt_calloc(count, sizeof *values);
    assert_non_null(values);
    nnt_arena_read(arena, variable, 0, count, values);
    return values;
}

typedef struct {
    const char *what;
    nnt_program *program;
    nnt_arena *arena;
    const nnt_variables *variables;
    const nnt_source *source;
    float **start; /* Each variable's values before any step. */
} check;

static void restore(const check *c)
{
    for (size_t v = 0; v < c->variables->count; v++) {
        const nnt_variable *variable = c->variables->items[v];
        nnt_arena_write(c->arena, variable, 0, nnt_shape_count(&variable->type.shape), c->start[v]);
    }
}

static double run_step(const check *c, double learning_rate)
{
    nnt_step step = {.source = c->source, .seed = 5, .learning_rate = learning_rate};
    nnt_error err;
    assert_ok(nnt_program_run(c->program, &step, &err), err);
    return step.loss;
}

static double loss_with(const check *c, const nnt_variable *variable, size_t index, float value)
{
    restore(c);
    nnt_arena_write(c->arena, variable, index, 1, &value);
    return run_step(c, 0);
}

/* A wide step may cross a kink and a narrow one drowns in rounding, so any of three may agree. */
static void check_element(const check *c, const nnt_variable *variable, size_t index,
                          double gradient, double largest)
{
    static const float widths[] = {1e-2F, 2e-3F, 4e-4F};
    float value = c->start[variable->index][index];
    double slope = 0;
    for (size_t i = 0; i < NNT_COUNT(widths); i++) {
        double above = loss_with(c, variable, index, value + widths[i]);
        double below = loss_with(c, variable, index, value - widths[i]);
        slope = (above - below) / (2 * widths[i]);
        if (fabs(slope - gradient) <= 2e-3 * largest + 2e-5 * (1 + fabs(above)))
            return;
    }
    fail_msg("%s: the gradient of %s[%zu] is %g, but its slope is %g", c->what, variable->name,
             index, gradient, slope);
}

/* Returns the largest gradient. */
static double check_variable(const check *c, const nnt_variable *variable)
{
    restore(c);
    run_step(c, 1);
    NNT_AUTO_FREE float *after = harness_values(c->arena, variable);
    const float *before = c->start[variable->index];
    size_t count = nnt_shape_count(&variable->type.shape);
    double largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, fabs((double)before[i] - after[i]));
    if (!variable->trained && largest != 0)
        fail_msg("%s: %s is frozen, but changed", c->what, variable->name);
    for (size_t i = 0; variable->trained && i < count; i++)
        check_element(c, variable, i, (double)before[i] - after[i], largest);
    return largest;
}

void harness_check_gradients(const char *what, nnt_program *program, nnt_arena *arena,
                             const nnt_variables *variables, const nnt_source *source)
{
    NNT_AUTO_FREE float **start = nnt_calloc(variables->count, sizeof *start);
    assert_non_null(start);
    for (size_t v = 0; v < variables->count; v++)
        start[v] = harness_values(arena, variables->items[v]);

    check c = {what, program, arena, variables, source, start};
    double largest = 0;
    for (size_t v = 0; v < variables->count; v++) {
        if (variables->items[v]->role == NNT_WEIGHT)
            largest = fmax(largest, check_variable(&c, variables->items[v]));
    }
    if (!(largest > 2e-3))
        fail_msg("%s: the gradients are too small to prove anything", what);
    for (size_t v = 0; v < variables->count; v++)
        free(start[v]);
}
