/* A program: a compiled graph with its memory plan, ready to run step after step. */
#pragma once

#include "engine/passes/passes.h"
#include "engine/plan/plan.h"
#include "engine/runtime/arena.h"
#include "engine/runtime/profile.h"

/* Called after run number `run` of a graph's agenda, while the call's operands are in memory. An
 * input may have been overwritten by an output. A failure ends the step. */
typedef int nnt_observer(void *context, const nnt_graph *graph, size_t run, const nnt_call *call,
                         nnt_error *err);

/* How steps are watched. All zeros is not at all. */
typedef struct {
    nnt_observer *observe;
    void *context;
    bool layers_apart;     /* Sessions add NNT_KEEPS_LAYERS_APART to every mode. */
    bool ends_at_bad_loss; /* A loss that is not finite ends the step, before weights change. */
} nnt_watch;

/* What programs run on. It is all borrowed. */
typedef struct {
    const nnt_kernels *kernels;
    nnt_pool *pool;
    nnt_arena *arena;
    size_t workspace_bytes; /* The most that a program may use; 0 for no limit. */
    size_t lookahead;       /* As in nnt_room. */
    nnt_profile *profile;   /* NULL for none. */
    const nnt_watch *watch; /* Likewise. */
} nnt_machine;

typedef struct nnt_program nnt_program;

/* Plans a compiled graph, which it takes even on failure, and grows the arena. */
int nnt_program_new(nnt_graph *graph, bool plain, const nnt_machine *machine, nnt_program **out,
                    nnt_error *err);
void nnt_program_free(nnt_program *program);
NNT_DEFINE_AUTO(nnt_program, nnt_program_free)

/* Allocates nothing. After a failure, some variables may have been updated and others not. */
int nnt_program_run(nnt_program *program, nnt_step *step, nnt_error *err);

const nnt_graph *nnt_program_graph(const nnt_program *program);
const nnt_agenda *nnt_program_agenda(const nnt_program *program);

/* The plan that keeps everything, which the agenda follows if there is room. */
const nnt_plan *nnt_program_plan(const nnt_program *program);
