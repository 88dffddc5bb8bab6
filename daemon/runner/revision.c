/* Tries earlier revisions for as long as a part of the weights has no place in the model. */
#include "daemon/runner/revision.h"

#include "base/text.h"
#include "daemon/runner/describe.h"
#include "engine/formats/bin.h"
#include "engine/formats/safetensors/safetensors.h"
#include "engine/network/network.h"

typedef struct {
    nnt_model *model; /* NULL if it cannot be made, as when `tune` names what is a constant. */
    size_t misfits;
} candidate;

static void candidate_clear(candidate *c)
{
    nnt_model_free(c->model);
}

#define AUTO_CANDIDATE __attribute__((cleanup(candidate_clear))) candidate

static bool has_network_files(const Nnt__Pb__Job *job)
{
    for (size_t i = 0; job->description && i < job->description->n_sections; i++) {
        if (job->description->sections[i]->n_files)
            return true;
    }
    return false;
}

/* A bad model or file is only a misfit here. Loading reports it. */
static int try_revision(const Nnt__Pb__Job *job, unsigned revisions_ago, candidate *c,
                        nnt_error *err)
{
    c->misfits = SIZE_MAX;
    int rc = nnt_model_from_job(job, revisions_ago, &c->model, err);
    if (rc == 0 && job->weights_file && nnt_path_has_extension(job->weights_file, ".safetensors"))
        rc = nnt_safetensors_count_unexpected(c->model, NNT_NETWORK_REVISION - revisions_ago,
                                              job->weights_fd, &c->misfits, err);
    else if (rc == 0 && nnt_bin_fits(c->model, job->weights_fd))
        c->misfits = 0;
    return rc == -EINVAL ? 0 : rc;
}

int nnt_model_for_weights(const Nnt__Pb__Job *job, nnt_model **out, nnt_error *err)
{
    if (!job->has_weights_fd || !has_network_files(job))
        return nnt_model_from_job(job, 0, out, err);

    AUTO_CANDIDATE best = {0};
    NNT_TRY(try_revision(job, 0, &best, err));
    for (unsigned ago = 1; best.misfits && ago <= NNT_NETWORK_REVISION; ago++) {
        AUTO_CANDIDATE earlier = {0};
        nnt_error failure;
        int rc = try_revision(job, ago, &earlier, &failure);
        if (rc < 0)
            return nnt_fail(err, rc, "%s", failure.message);
        if (earlier.misfits >= best.misfits)
            continue;
        candidate_clear(&best);
        best = (candidate){NNT_MOVE(earlier.model), earlier.misfits};
        NNT_TRY(nnt_model_warn(best.model, NULL,
                               "the weights hold some of the network's constants, so its masks, "
                               "fillers and input statistics train as in version 0.2, unless "
                               "they are frozen",
                               err));
    }
    if (!best.model)
        return -EINVAL; /* `err` still tells of the first attempt. */
    *out = NNT_MOVE(best.model);
    return 0;
}
