/* Text files as UTF-8, whatever encoding they were saved in. */
#pragma once

#include <stdio.h>

#include "base/alloc.h"
#include "base/error.h"

NNT_DEFINE_AUTO(FILE, fclose)

/* Replaces `*file`, which must be able to seek, by a stream of its text from the start, without a
 * byte-order mark. That stream can be rewound, and closes the other. A read that meets bytes that
 * are no text fails with EILSEQ. `name` is for messages. */
int nnt_text_file_decode(const char *name, FILE **file, nnt_error *err);
