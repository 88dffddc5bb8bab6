/* A session: one model with its values, its threads and the programs compiled for it. */
#pragma once

#include "engine/plan/fit.h"
#include "engine/runtime/program.h"

enum {
    /* A run needs at most a full and a short part for each of training, validation and test, and
     * one more for a batch that its parts do not divide. */
    NNT_KEPT_PROGRAMS = 8,
};

typedef struct nnt_session nnt_session;

typedef struct {
    const nnt_kernels *kernels;
    size_t threads;
    bool plain;         /* As in nnt_compile_options. */
    const nnt_fit *fit; /* Borrowed, as is the folder. NULL keeps everything in memory. */
    const char *swap_dir;
    nnt_profile *profile; /* Borrowed; NULL for none. */
} nnt_session_options;

/* Variables start as zeros. The model is borrowed. */
int nnt_session_new(const nnt_model *model, const nnt_session_options *options, nnt_session **out,
                    nnt_error *err);
void nnt_session_free(nnt_session *session);
NNT_DEFINE_AUTO(nnt_session, nnt_session_free)

const nnt_model *nnt_session_model(const nnt_session *session);
const nnt_machine *nnt_session_machine(const nnt_session *session);

/* Set its members to watch the steps that follow. */
nnt_watch *nnt_session_watch(nnt_session *session);

/* Gives every variable its initial value, which depends only on the seed and its name. */
void nnt_session_initialize(nnt_session *session, uint64_t seed);

/* Finds or compiles the programs for a batch, and gives that of its first part. The session keeps
 * the few that were used last, so the pointer lasts only until the next call. */
int nnt_session_program(nnt_session *session, nnt_mode mode, size_t batch, nnt_program **out,
                        nnt_error *err);

/* Runs one batch. It allocates nothing if its program is already compiled. */
int nnt_session_run(nnt_session *session, nnt_mode mode, size_t batch, nnt_step *step,
                    nnt_error *err);
