/* Takes a model as far as a runner would, for the targets that link the engine. */
#pragma once

#include "engine/network/skeleton.h"
#include "engine/runtime/session.h"
#include "tests/fuzz/fuzz.h"

/* Reads INI text. A section "a/b" is the layer b in the backbone of the section a. */
int fuzz_describe(const char *text, nnt_description **out, nnt_error *err);

/* Reads a model's values from `fd`. */
typedef int fuzz_loader(nnt_session *session, int fd, nnt_error *err);

/* Checks, lowers and plans a model. A tiny one is also loaded, unless `load` is NULL, and run. It
 * takes the description, even on failure. */
int fuzz_model(nnt_description *description, fuzz_loader *load, int fd, nnt_error *err);

/* The same for the model whose weights are the seeds of the targets that read weights. */
int fuzz_weights(fuzz_loader *load, int fd, nnt_error *err);

/* The same for a network's file, which also stands for any external data that it names. */
typedef int fuzz_network_reader(const nnt_network_file *file, nnt_region *region, nnt_skeleton *out,
                                nnt_error *err);
int fuzz_network(fuzz_network_reader *read, const uint8_t *data, size_t size_bytes, nnt_error *err);
