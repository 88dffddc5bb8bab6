/* Lets SQL compute checksums, which are the same on every machine and never change. */
#pragma once

#include <sqlite3.h>

/* Adds the function `checksum(value, ...)`, and the aggregate `checksum_rows(value, ...)`, to which
 * the order of the rows makes no difference. Returns SQLite's result. */
int nnt_sql_checksum_register(sqlite3 *sqlite);
