/* Help, made from the table of commands. */
#pragma once

#include "client/nntctl/command.h"
#include "client/nntctl/text.h"

/* Describes the call's command, or else lists those of its group, or else all. */
void ctl_print_help(const ctl_call *call);

/* The words that lead to that help, such as "nntctl model add". */
ctl_phrase ctl_help_topic(const ctl_call *call);

ctl_phrase ctl_full_name(const ctl_command *command);  /* model add */
ctl_phrase ctl_spell_option(const ctl_option *option); /* -o, --output OUT.npy */
