/* Parses the command line. */
#pragma once

#include "client/nntctl/command.h"

/* Fills a zeroed call from the words after the program's name. On success it has a command, or
 * else --help or --version. On failure it holds as much as was understood. */
int ctl_parse(ctl_call *call, size_t n_words, const char **words, nnt_error *err);

/* The last value that the option was given, or NULL. */
const char *ctl_given(const ctl_call *call, const ctl_option *option);
