/* Parses options, and suggests what an unknown one may have meant. */
#include "client/lib/options.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/parse.h"
#include "base/suggest.h"

enum {
    KEY_MAX_BYTES = 256,
    TYPO_MAX_DISTANCE = 2,
};

const char *nnt_option_text(const char *text, void *value)
{
    *(const char **)value = text;
    return *text ? NULL : "a value";
}

const char *nnt_option_bool(const char *text, void *value)
{
    return nnt_parse_bool(text, value) ? NULL : "true or false";
}

const char *nnt_option_u64(const char *text, void *value)
{
    return nnt_parse_u64(text, value) ? NULL : "a whole number";
}

const char *nnt_option_positive_u64(const char *text, void *value)
{
    return nnt_parse_u64(text, value) && *(uint64_t *)value > 0 ? NULL : "a whole number above 0";
}

const char *nnt_option_positive_u32(const char *text, void *value)
{
    uint64_t number;
    if (!nnt_parse_u64(text, &number) || number == 0 || number > UINT32_MAX)
        return "a whole number from 1 to 4294967295";
    *(uint32_t *)value = (uint32_t)number;
    return NULL;
}

const char *nnt_option_scale(const char *text, void *value)
{
    double number;
    if (!nnt_parse_double(text, &number) || !isnormal((float)number))
        return "a number other than 0";
    *(float *)value = (float)number;
    return NULL;
}

const char *nnt_option_size(const char *text, void *value)
{
    return nnt_parse_size(text, value) ? NULL : NNT_SIZE_EXPECTED;
}

void nnt_settings_clear(nnt_settings *settings)
{
    free(settings->words);
    *settings = (nnt_settings){0};
}

static void copy_key(const char *word, char key[KEY_MAX_BYTES])
{
    snprintf(key, KEY_MAX_BYTES, "%.*s", (int)strcspn(word, "="), word);
}

static nnt_suggestion suggest_option(const char *key, const nnt_option *table)
{
    nnt_suggestion suggestion = {.word = key};
    for (const nnt_option *option = table; option->key; option++)
        nnt_suggestion_offer(&suggestion, option->key);
    return suggestion;
}

static int parse_word(const char *word, const nnt_option *table, nnt_settings *others,
                      nnt_error *err)
{
    const char *equals = strchr(word, '=');
    if (!equals || equals == word)
        return nnt_fail(err, -EINVAL, "option \"%s\" is not of the form key=value", word);
    char key[KEY_MAX_BYTES];
    copy_key(word, key);

    for (const nnt_option *option = table; option->key; option++) {
        if (strcmp(option->key, key) != 0)
            continue;
        const char *expected = option->parse(equals + 1, option->value);
        if (expected)
            return nnt_fail(err, -EINVAL, "%s is \"%s\", expected %s", key, equals + 1, expected);
        if (option->given)
            *option->given = true;
        return 0;
    }
    if (!others) {
        nnt_suggestion suggestion = suggest_option(key, table);
        return nnt_fail(err, -EINVAL, "unknown option \"%s\"%s", key, suggestion.hint);
    }
    if (nnt_reserve(&others->words, &others->capacity, others->count + 1, sizeof(char *)) < 0)
        return nnt_fail_memory(err);
    others->words[others->count++] = (char *)word;
    return 0;
}

int nnt_options_parse(nnt_options options, const nnt_option *table, nnt_settings *others,
                      nnt_error *err)
{
    for (; options && *options; options++)
        NNT_TRY(parse_word(*options, table, others, err));
    return 0;
}

int nnt_settings_explain(const nnt_settings *settings, const nnt_option *table, int code,
                         nnt_error *err)
{
    for (size_t i = 0; code < 0 && err && i < settings->count; i++) {
        char key[KEY_MAX_BYTES];
        copy_key(settings->words[i], key);
        nnt_suggestion suggestion = suggest_option(key, table);
        if (suggestion.nearest && suggestion.distance <= TYPO_MAX_DISTANCE &&
            strstr(err->message, key))
            return nnt_fail(err, code, "%s (there is an option \"%s\")", err->message,
                            suggestion.nearest);
    }
    return code;
}
