/* Decides a job's classes and standardisation, from its weights and its training data. */
#pragma once

#include "engine/formats/safetensors/safetensors.h"
#include "proto/runner.pb-c.h"

/* Gives the model its standardisation. `*out` is never NULL, but may be empty. It borrows from the
 * job, and lasts as long as the model. */
int nnt_job_preprocessing(const Nnt__Pb__Job *job, nnt_model *model,
                          const Nnt__Pb__Preprocessing **out, nnt_error *err);

bool nnt_preprocessing_is_empty(const Nnt__Pb__Preprocessing *preprocessing);

/* For a safetensors file. It is empty if `preprocessing` is. */
int nnt_preprocessing_to_note(const Nnt__Pb__Preprocessing *preprocessing, nnt_region *region,
                              nnt_safetensors_note *out, nnt_error *err);

/* Replaces `*out` if the safetensors file has one, which must suit the model. */
int nnt_preprocessing_from_file(int fd, const nnt_model *model, nnt_region *region,
                                const Nnt__Pb__Preprocessing **out, nnt_error *err);
