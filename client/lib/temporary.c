/* Temporary datasets that an app holds. */
#include "client/lib/options.h"
#include "client/lib/upload.h"

struct nnt_temporary {
    nnt_link link; /* The dataset lasts as long as this. */
    nnt_dataset_info *dataset;
};

NNT_DEFINE_AUTO(nnt_temporary, nnt_temporary_free)

static int lend(nnt_client *client, nnt_source *source, nnt_options options, nnt_temporary **out,
                nnt_error *err)
{
    NNT_TRY(nnt_options_parse(options, (const nnt_option[]){{0}}, NULL, err));
    NNT_AUTO(nnt_temporary) temporary = nnt_malloc(sizeof *temporary);
    if (!temporary)
        return nnt_fail_memory(err);
    *temporary = (nnt_temporary){.link.fd = -1};
    NNT_TRY(nnt_client_open_link(client, &temporary->link, err));

    Nnt__Pb__DatasetOpen body = NNT__PB__DATASET_OPEN__INIT;
    body.name = (char *)source->name;
    NNT_PB_SET(&body, mode, NNT__PB__DATASET_OPEN__MODE__TEMPORARY);
    NNT_PB_SET(&body, lend, true);
    NNT_TRY(nnt_upload_samples(client, &temporary->link, &body, source, &temporary->dataset, err));
    *out = NNT_MOVE(temporary);
    return 0;
}

int nnt_temporary_from_tensors(nnt_client *client, const nnt_tensor *inputs, size_t n_inputs,
                               const nnt_tensor *labels, size_t n_labels, nnt_options options,
                               nnt_temporary **temporary, nnt_error *err)
{
    nnt_source_tensors tensors = {inputs, n_inputs, labels, n_labels, .one_sample = false};
    NNT_AUTO(nnt_source) samples = NULL;
    NNT_TRY(nnt_source_open_tensors("(memory)", &tensors, &samples, err));
    return lend(client, samples, options, temporary, err);
}

int nnt_temporary_from_generator(nnt_client *client, const nnt_generator *generator,
                                 nnt_options options, nnt_temporary **temporary, nnt_error *err)
{
    NNT_AUTO(nnt_source) samples = NULL;
    NNT_TRY(nnt_source_open_generator("(generator)", generator, &samples, err));
    return lend(client, samples, options, temporary, err);
}

const char *nnt_temporary_name(const nnt_temporary *temporary)
{
    return temporary->dataset->name;
}

void nnt_temporary_free(nnt_temporary *temporary)
{
    if (!temporary)
        return;
    nnt_link_close(&temporary->link);
    nnt_free(temporary->dataset);
    free(temporary);
}
