/* The folders in which releases are recorded. docs/compatibility.md describes them. */
#pragma once

#include <jansson.h>

#include "base/alloc.h"
#include "tests/e2e/ctl.h"

NNT_DEFINE_AUTO(json_t, json_decref)

/* Calls `check` with the folder of each release, and a daemon of its own that is not started. */
void for_each_release(void (*check)(nnt_test_daemon *d, const char *release));

/* Starts the daemon on a copy of the release's state folder, with the files of its session beside
 * it. Gives the list in one of those, which the caller frees. */
json_t *start_on_recording(nnt_test_daemon *d, const char *release, const char *list);

/* The bytes that a JSON string spells in hexadecimal. They last until the daemon is freed. */
uint8_t *bytes_of(nnt_test_daemon *d, const json_t *hex, size_t *size_bytes);

/* A copy of a text that strsep() may cut up. */
#define copy_of(d, text) nnt_region_format(&(d)->region, "%s", (const char *)(text))
