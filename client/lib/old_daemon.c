/* The fields that known requests have gained since version 0.1. */
#include "client/lib/old_daemon.h"

#include <stdbool.h>

/* Each of these says what in a request is new, or gives NULL. */

static const char *novelty_of_train(const Nnt__Pb__Train *train)
{
    if (train->background || train->guard)
        return "train in the background";
    if (train->has_holdout)
        return "hold out a share of the data";
    return train->time_limit_seconds || train->write_limit_bytes ? "limit a run" : NULL;
}

static const char *novelty_of_dataset(const Nnt__Pb__DatasetOpen *open)
{
    const Nnt__Pb__DatasetCaps *caps = open->caps;
    if (caps && (caps->max_samples || caps->max_bytes || caps->max_age_ms))
        return "cap a dataset";
    return open->lend ? "hold a temporary dataset" : NULL;
}

static const char *novelty_of(const Nnt__Pb__Request *request)
{
    switch (request->body_case) {
    case NNT__PB__REQUEST__BODY_TRAIN:
        return novelty_of_train(request->train);
    case NNT__PB__REQUEST__BODY_DATASET_OPEN:
        return novelty_of_dataset(request->dataset_open);
    case NNT__PB__REQUEST__BODY_MODEL_COPY:
        return request->model_copy->published ? "copy a published model" : NULL;
    default:
        return NULL;
    }
}

static const Nnt__Pb__Train *train_of(const Nnt__Pb__Request *request)
{
    if (request->body_case == NNT__PB__REQUEST__BODY_TUNE_ADD)
        return request->tune_add->train;
    return request->body_case == NNT__PB__REQUEST__BODY_TRAIN ? request->train : NULL;
}

int nnt_check_daemon_understands(uint32_t protocol, const Nnt__Pb__Request *request, nnt_error *err)
{
    const char *novelty = protocol < NNT_PROTOCOL_SHARED ? novelty_of(request) : NULL;
    const Nnt__Pb__Train *train = train_of(request);
    if (protocol < NNT_PROTOCOL_PROFILE && train && train->profile)
        novelty = "profile a run";
    if (protocol < NNT_PROTOCOL_INSIGHT && train && train->has_valid_split)
        novelty = "split the data";
    if (protocol < NNT_PROTOCOL_INSIGHT &&
        request->body_case == NNT__PB__REQUEST__BODY_DATASET_OPEN &&
        request->dataset_open->preprocessing)
        novelty = "keep class names and preprocessing";
    if (novelty)
        return nnt_fail(err, -ENOTSUP, "this daemon is too old to %s; restart it", novelty);
    return 0;
}
