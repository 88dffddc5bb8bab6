/* Trims, measures and matches text. */
#include "base/text.h"

#include <ctype.h>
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

bool nnt_path_has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}
