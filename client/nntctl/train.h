/* The options of `train` that other commands take too. */
#pragma once

#include "client/nntctl/command.h"

extern const ctl_option ctl_option_data, ctl_option_valid, ctl_option_holdout, ctl_option_guard,
    ctl_option_epochs, ctl_option_steps, ctl_option_checkpoint_every, ctl_option_time_limit,
    ctl_option_write_limit;
