/* Chooses the size, channels and layout that images get as samples. */
#pragma once

#include "client/lib/data/source.h"

/* Goes by the shape option, or else by what is known, by the model's input, or by the images of
 * the source, which has been counted. `*shape` is the sample's, which is flat for a model that
 * wants it so. */
int nnt_image_choose_form(const nnt_source *source, const nnt_source_options *options,
                          Nnt__Pb__ImageReading *form, nnt_shape *shape, nnt_error *err);
