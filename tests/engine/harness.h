/* What the engine's suites share: models from text, generated samples and the gradient check. */
#pragma once

#include "engine/runtime/session.h"
#include "tests/support/test.h"

/* Models are written as words: "[model] loss=mse [in] type=input input_shape=4". Each word counts
 * as a line of the file "m.ini". The words "{" and "}" enclose a section's backbone. */
nnt_description *harness_description(const char *text);
int harness_read(const char *text, nnt_model **out, nnt_error *err);
nnt_model *harness_model(const char *text);

/* Fails unless the model is refused with a message that contains `cause`. */
void harness_expect_refusal(const char *text, const char *cause);

/* The text of a seeded branching model, for the caller to free(). Layers that nothing reads become
 * outputs, so most have several losses. */
char *harness_random_model(uint64_t state, size_t height);

/* The best kernels for this CPU. */
const nnt_kernels *harness_kernels(void);

/* A session with initialised variables. A plain one has reference kernels and one thread. */
nnt_session *harness_session(const nnt_model *model, bool plain);

/* Seeded values from -1 to 1. */
float harness_value(uint64_t key, size_t index);

/* Seeded samples that fit `ports`. An input whose name starts with "index" holds 0, 1 and 2. With
 * `fixed`, slot i of every sample is read from fixed[i] instead. */
typedef struct {
    nnt_source source;
    const nnt_port *ports;
    const float *const *fixed;
} harness_source;

harness_source harness_samples(const nnt_port *ports);

/* Gives every weight a seeded value, so that no gradient hides behind a zero or a one. */
void harness_randomize(nnt_arena *arena, const nnt_variables *variables);

/* Copies a variable out in row-major order, for the caller to free(). */
float *harness_values(nnt_arena *arena, const nnt_variable *variable);

/* Checks an SGD program's update of each trained variable against central differences of its loss,
 * and that it leaves the other weights alone. */
void harness_check_gradients(const char *what, nnt_program *program, nnt_arena *arena,
                             const nnt_variables *variables, const nnt_source *source);
