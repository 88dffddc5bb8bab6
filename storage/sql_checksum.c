/* Chains XXH3-64 over the types and bytes of SQL values. */
#include "storage/sql_checksum.h"

#include <endian.h>
#include <stdbool.h>
#include <string.h>
#include <xxhash.h>

/* Returns false if memory ran out. */
static bool mix(sqlite3_value *value, uint64_t *checksum)
{
    int type = sqlite3_value_type(value);
    uint64_t seed = *checksum + (uint64_t)type;
    if (type == SQLITE_TEXT || type == SQLITE_BLOB) {
        const void *data = sqlite3_value_blob(value);
        size_t size_bytes = (size_t)sqlite3_value_bytes(value);
        if (size_bytes && !data)
            return false;
        *checksum = XXH3_64bits_withSeed(size_bytes ? data : "", size_bytes, seed);
        return true;
    }
    uint64_t bits = (uint64_t)sqlite3_value_int64(value);
    if (type == SQLITE_FLOAT) {
        double real = sqlite3_value_double(value);
        memcpy(&bits, &real, sizeof bits);
    }
    bits = htole64(bits);
    *checksum = XXH3_64bits_withSeed(&bits, sizeof bits, seed);
    return true;
}

static bool mix_all(int n_values, sqlite3_value **values, uint64_t *checksum)
{
    *checksum = 0;
    for (int i = 0; i < n_values; i++) {
        if (!mix(values[i], checksum))
            return false;
    }
    return true;
}

static void checksum_values(sqlite3_context *context, int n_values, sqlite3_value **values)
{
    uint64_t checksum;
    if (mix_all(n_values, values, &checksum))
        sqlite3_result_int64(context, (sqlite3_int64)checksum);
    else
        sqlite3_result_error_nomem(context);
}

static void add_row(sqlite3_context *context, int n_values, sqlite3_value **values)
{
    uint64_t checksum;
    uint64_t *sum = sqlite3_aggregate_context(context, sizeof *sum);
    if (sum && mix_all(n_values, values, &checksum))
        *sum += checksum;
    else
        sqlite3_result_error_nomem(context);
}

static void give_sum(sqlite3_context *context)
{
    const uint64_t *sum = sqlite3_aggregate_context(context, 0);
    sqlite3_result_int64(context, sum ? (sqlite3_int64)*sum : 0);
}

int nnt_sql_checksum_register(sqlite3 *sqlite)
{
    int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS;
    int result =
        sqlite3_create_function(sqlite, "checksum", -1, flags, NULL, checksum_values, NULL, NULL);
    if (result != SQLITE_OK)
        return result;
    return sqlite3_create_function(sqlite, "checksum_rows", -1, flags, NULL, NULL, add_row,
                                   give_sum);
}
