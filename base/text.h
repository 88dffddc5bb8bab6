/* Small operations on text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Cuts white space from the end, in place, and returns where the rest begins. */
char *nnt_text_trim(char *text);

/* Whether a byte of UTF-8 is the first of its character. */
static inline bool nnt_text_starts_character(char byte)
{
    return ((unsigned char)byte & 0xc0) != 0x80;
}

/* Of UTF-8. It is also the width in a terminal, but for double-width characters. */
size_t nnt_text_characters(const char *text);

/* Sorts with numbers by their value, so that "2" comes before "10". */
void nnt_text_sort_naturally(char **texts, size_t count);

/* In any letter case. `extension` has its dot. */
bool nnt_path_has_extension(const char *path, const char *extension);
