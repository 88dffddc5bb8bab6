/* Fits a job to a limit on its arena: decides which variables stay resident, and in how many parts
 * a batch runs. Of the ways that fit, the cheapest by the cost model wins. */
#pragma once

#include "engine/model/model.h"
#include "engine/plan/cost.h"
#include "engine/plan/squeeze.h"

#define NNT_NO_LIMIT UINT64_MAX

typedef struct {
    const nnt_model *model;
    nnt_target target;
    bool plain; /* As in nnt_compile_options. */
    nnt_mode mode;
    size_t batch; /* 0 for a job that only loads and saves variables, optimizer state included. */
    uint64_t arena_bytes;
    size_t part; /* If not 0, the part size to keep, as a resumed run must. */
    /* For a session's other modes: the variables already have their homes. */
    const nnt_homes *homes;
} nnt_fit_request;

typedef struct {
    nnt_fit_request request;
    uint64_t least_bytes;                                 /* The smallest arena that fits. */
    uint64_t unlimited_bytes;                             /* The arena with everything resident. */
    size_t unlimited_live_bytes, unlimited_scratch_bytes; /* At the peak of its workspace. */
    double unlimited_seconds;
    size_t n_nodes;
    size_t graph_bytes;  /* Of the whole batch's graph, with its constants and its plan. */
    bool large_products; /* Some op may call OpenBLAS. */

    /* The choice. `homes` is NULL if nothing fits. */
    nnt_homes *homes;
    size_t part;
    size_t workspace_bytes;
    nnt_step_cost cost;
} nnt_fit;

int nnt_fit_new(const nnt_fit_request *request, nnt_fit **out, nnt_error *err);
void nnt_fit_free(nnt_fit *fit);
NNT_DEFINE_AUTO(nnt_fit, nnt_fit_free)

/* Lowers and compiles one part of a batch. With `split`, training sums its gradients over parts. */
int nnt_compile_model(const nnt_model *model, nnt_mode mode, size_t samples, bool split, bool plain,
                      nnt_graph **out, nnt_error *err);

/* The agenda that keeps everything if that fits the room, and otherwise a squeezed one. `plan`
 * receives the former's plan. */
int nnt_agenda_for_room(nnt_graph *graph, const nnt_room *room, bool plain, nnt_plan *plan,
                        nnt_agenda **out, nnt_error *err);
