/* A program: a compiled graph with its memory plan, ready to run step after step. */
#pragma once

#include "engine/passes/passes.h"
#include "engine/plan/plan.h"
#include "engine/runtime/arena.h"

/* What programs run on. All three are borrowed. */
typedef struct {
    const nnt_kernels *kernels;
    nnt_pool *pool;
    nnt_arena *arena;
} nnt_machine;

typedef struct nnt_program nnt_program;

/* Compiles and plans a forward graph, which it takes even on failure, and grows the arena. */
int nnt_program_new(nnt_graph *graph, const nnt_compile_options *options,
                    const nnt_machine *machine, nnt_program **out, nnt_error *err);
void nnt_program_free(nnt_program *program);
NNT_DEFINE_AUTO(nnt_program, nnt_program_free)

/* Allocates nothing. After a failure, some variables may have been updated and others not. */
int nnt_program_run(nnt_program *program, nnt_step *step, nnt_error *err);

const nnt_graph *nnt_program_graph(const nnt_program *program);
const nnt_plan *nnt_program_plan(const nnt_program *program);
