/* Trims, measures, sorts and matches text. */
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

char *nnt_text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t end = strlen(text); end && isspace((unsigned char)text[end - 1]); end--)
        text[end - 1] = '\0';
    return text;
}

size_t nnt_text_characters(const char *text)
{
    size_t characters = 0;
    for (; *text; text++)
        characters += nnt_text_starts_character(*text);
    return characters;
}

static int compare_naturally(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

void nnt_text_sort_naturally(char **texts, size_t count)
{
    qsort(texts, count, sizeof *texts, compare_naturally);
}

bool nnt_path_has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}
