/* Makes the skeleton of an ONNX file, and later reads the weights that it left behind. The file is
 * never whole in memory. */
#pragma once

#include "engine/model/description.h"
#include "engine/network/network.h"

enum {
    NNT_SKELETON_MAX_BYTES = 14 << 20
};

typedef struct {
    uint64_t offset_bytes;
    uint64_t size_bytes;
} nnt_file_range;

/* A network's file and its external data, which are all ranges of one descriptor. */
typedef struct {
    int fd;
    nnt_file_range range;
    /* Gives the range of the external data at `location`, or NULL if it is not at hand yet. */
    int (*find)(void *context, const char *location, const nnt_file_range **range, nnt_error *err);
    void *context;
    unsigned revisions_ago; /* Asks for rules from before NNT_NETWORK_REVISION. */
} nnt_network_file;

/* The skeleton lives in `region`. Its tensors' offsets count from the start of the descriptor. It
 * has been checked, unless some external data was not at hand, which makes it useless. */
int nnt_onnx_skeleton(const nnt_network_file *file, nnt_region *region, nnt_skeleton *out,
                      nnt_error *err);

/* Converts elements of an array, from its `data` or else from that descriptor. */
int nnt_stored_array_load(const nnt_stored_array *array, int fd, size_t first, size_t count,
                          float *out, nnt_error *err);
