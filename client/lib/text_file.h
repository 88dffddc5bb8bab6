/* Text files as UTF-8, whatever encoding they were saved in. */
#pragma once

#include <stdio.h>

#include "base/alloc.h"
#include "base/error.h"

/* DOS, and loggers that imitate it, end a file with Ctrl-Z. Elsewhere in a file, it may stand for a
 * character that was lost. Gives the length of a file's last bytes without it. */
static inline size_t nnt_text_file_trim_end(const char *text, size_t length)
{
    while (length > 0 && text[length - 1] == '\x1a')
        length--;
    return length;
}

NNT_DEFINE_AUTO(FILE, fclose)

typedef struct {
    const char *given; /* As iconv names it, or NULL to find it out. */
    char guessed[32];  /* Stays empty for UTF-8 and UTF-16, which need no guess. */
} nnt_text_encoding;

/* Replaces `*file`, which must be able to seek, by a stream of its text from the start, without a
 * byte-order mark. That stream can be rewound, and closes the other. A read that meets bytes that
 * are no text fails with EILSEQ. `name` is for messages. */
int nnt_text_file_decode(const char *name, nnt_text_encoding *encoding, FILE **file,
                         nnt_error *err);
