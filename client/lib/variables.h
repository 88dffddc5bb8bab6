/* Reads a variable of any size in constant memory. */
#pragma once

#include <nnt/nnt.h>

/* Shown the next values, which it must not keep. */
typedef void (*nnt_piece_handler)(void *context, const float *values, size_t count);

int nnt_variable_stream(nnt_client *client, uint64_t checkpoint, const nnt_variable_info *variable,
                        nnt_piece_handler handle, void *context, nnt_error *err);
