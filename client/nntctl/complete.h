/* Completion for the shells, made from the table of commands. */
#pragma once

#include <stddef.h>

/* As nntctl's first argument, this asks for ctl_complete() of the others. */
#define CTL_COMPLETE_ARGUMENT "--complete"

/* Prints what the last of `words` may become: a line "files" if a path may stand there or else
 * "words", and then a line for each candidate. Only a daemon that listens is asked for names. */
void ctl_complete(size_t n_words, const char **words);
