/* Rules and messages for the names that users choose. */
#include <string.h>

#include "base/suggest.h"
#include "storage/internal.h"

/* Takes one character from `*text`. Gives 0 if it is not well-formed UTF-8. */
static uint32_t take_character(const unsigned char **text)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    uint32_t code = *(*text)++;
    if (code < 0x80)
        return code;
    if (code < 0xc0 || code > 0xf4)
        return 0;

    unsigned trailing = 1 + (code >= 0xe0) + (code >= 0xf0);
    code &= 0x3fu >> trailing;
    for (unsigned i = 0; i < trailing; i++) {
        if ((**text & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (*(*text)++ & 0x3fu);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < smallest[trailing] || code > 0x10ffff || surrogate ? 0 : code;
}

int nnt_store_check_name(const char *kind, const char *name, nnt_error *err)
{
    if (!name || !*name)
        return nnt_fail(err, -EINVAL, "a %s name cannot be empty", kind);
    if (strlen(name) > NNT_STORE_MAX_NAME_BYTES)
        return nnt_fail(err, -EINVAL, "the %s name is too long: %zu bytes, and the limit is %d",
                        kind, strlen(name), NNT_STORE_MAX_NAME_BYTES);

    for (const unsigned char *text = (const unsigned char *)name; *text;) {
        uint32_t code = take_character(&text);
        if (code < 0x20 || (code >= 0x7f && code < 0xa0))
            return nnt_fail(err, -EINVAL, "a %s name must be UTF-8 without control characters",
                            kind);
    }
    return 0;
}

static void offer_name(nnt_row *row, void *suggestion)
{
    nnt_suggestion_offer(suggestion, nnt_row_text(row));
}

int nnt_store_fail_unknown(nnt_store *store, const char *kind, const char *name, nnt_sql names,
                           nnt_error *err)
{
    /* Only a valid name is fit to repeat in a message. */
    NNT_TRY(nnt_store_check_name(kind, name, err));

    NNT_AUTO_REGION region = {0};
    nnt_suggestion suggestion = {.word = name};
    NNT_TRY(nnt_db_read(store->db, names, &region, offer_name, &suggestion, err));
    return nnt_fail(err, -ENOENT, "no %s named \"%s\"%s", kind, name, suggestion.hint);
}
