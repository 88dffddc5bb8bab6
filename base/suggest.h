/* Finds the known word that a mistyped one was meant to be. */
#pragma once

#include <stddef.h>

/* Start with `{.word = typed}`, then offer each known word. */
typedef struct {
    const char *word;
    const char *nearest; /* NULL while nothing is near enough. */
    size_t distance;
    char hint[160]; /* Either empty, or `; did you mean "x"?`, to end a message with. */
} nnt_suggestion;

void nnt_suggestion_offer(nnt_suggestion *suggestion, const char *known);
