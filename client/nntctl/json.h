/* Output for programs. Each maker returns a new reference, or NULL when memory runs out, and each
 * taker consumes its argument and passes that failure on, so only printing needs a check. */
#pragma once

#include <jansson.h>
#include <nnt/nnt.h>

typedef struct {
    const char *key;
    json_t *value;
} ctl_json_member;

json_t *ctl_json_object(const ctl_json_member *members);

/* As in `CTL_JSON({"name", ctl_json_text(name)}, {"kept", json_true()})`. */
#define CTL_JSON(...) ctl_json_object((const ctl_json_member[]){__VA_ARGS__, {NULL, NULL}})

/* Each returns its first argument, extended. */
json_t *ctl_json_with(json_t *object, const char *key, json_t *value);
json_t *ctl_json_merge(json_t *object, json_t *more);
json_t *ctl_json_append(json_t *array, json_t *value);

/* `items` is an array of `count` pointers, as in libnnt's lists. */
json_t *ctl_json_list(const void *items, size_t count, json_t *(*convert)(const void *item));

/* Text that is not UTF-8 has its non-ASCII bytes replaced by '?'. */
json_t *ctl_json_text(const char *text);
json_t *ctl_json_texts(const char **texts, size_t count);

/* null for empty text. */
json_t *ctl_json_text_or_null(const char *text);

/* null for a number that is not finite. */
json_t *ctl_json_real(double number);

/* A string of digits from 2^63, where jansson's integers end. */
json_t *ctl_json_whole(uint64_t number);

/* null for 0, which stands for an id or a time that is not there. */
json_t *ctl_json_whole_or_null(uint64_t number);

json_t *ctl_json_shape(const nnt_shape *shape);
json_t *ctl_json_score(const nnt_score *score);

/* Prints the value on standard output. Only the first call prints, so that a failure after a
 * result never adds a second value. */
int ctl_json_print(json_t *value, nnt_error *err);
