/* The confusion matrix, for people. */
#pragma once

#include "client/nntctl/text.h"

/* A class's number and name, with a long name cut short. */
ctl_phrase ctl_class_title(size_t number, const char *name);

/* Prints the matrix or, if the terminal is too narrow for it, the commonest mistakes. */
void ctl_say_confusion(const nnt_class_report *report);
