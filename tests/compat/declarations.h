/* Turns each line of a release's declarations.inc into an assertion about today's headers. */
#pragma once

#include <nnt/nnt.h>
#include <stddef.h>

#define HAS_TYPE(thing, ...) __builtin_types_compatible_p(__typeof__(thing), __VA_ARGS__)

/* The recorded numbers are those of the 64-bit machines. */
#define AS_LAID_OUT(condition) (sizeof(void *) != 8 || (condition))

#define CONSTANT(name, value) _Static_assert((name) == (value), #name " has changed");

#define TYPE(name, ...) _Static_assert(HAS_TYPE(name, __VA_ARGS__), #name " has changed");

#define FIXED_STRUCT(name, size_bytes)                                                             \
    _Static_assert(AS_LAID_OUT(sizeof(name) == (size_bytes)), #name " has another size");

#define GROWING_STRUCT(name, size_bytes)                                                           \
    _Static_assert(AS_LAID_OUT(sizeof(name) >= (size_bytes)), #name " has shrunk");

#define MEMBER(name, member, offset, size_bytes, ...)                                              \
    _Static_assert(HAS_TYPE(((name *)0)->member, __VA_ARGS__) &&                                   \
                       AS_LAID_OUT(offsetof(name, member) == (offset) &&                           \
                                   sizeof(((name *)0)->member) == (size_bytes)),                   \
                   #name "." #member " has moved or changed");
