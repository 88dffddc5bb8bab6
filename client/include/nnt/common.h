/* Options, results and the version. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_COMMON_H
#define NNT_COMMON_H

#include <nnt/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Options are "key=value" words in an array that ends with NULL, or just NULL for none. The last
 * value of a key wins, and an unknown key is an error. NNT_OPTIONS("epochs=5", "seed=1") makes
 * such an array as an argument of a call. */
typedef const char *const *nnt_options;

#ifdef __cplusplus
#include <initializer_list>
#define NNT_OPTIONS(...) (std::initializer_list<const char *>{__VA_ARGS__, nullptr}.begin())
#define NNT_BEGIN_C extern "C" {
#define NNT_END_C }
#else
#define NNT_OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NNT_BEGIN_C
#define NNT_END_C
#endif

NNT_BEGIN_C

/* The library's version, such as "0.2.0". */
const char *nnt_version(void);

/* Releases a result. Accepts NULL. */
void nnt_free(void *result);

NNT_END_C

#endif
