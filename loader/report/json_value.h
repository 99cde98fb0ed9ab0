/*
 * Values for the JSON reports. Each function gives NULL if there is no memory. json_pack() fails if
 * any value is NULL, so a failure anywhere reaches the top, where jsonv_write() reports it.
 */
#ifndef PGHAUL_REPORT_JSON_VALUE_H
#define PGHAUL_REPORT_JSON_VALUE_H

#include <jansson.h>

#include "formats/base/buffer.h"

#define JSONV_DATE "%Y-%m-%d"
#define JSONV_TIMESTAMP "%Y-%m-%dT%H:%M:%SZ"

/* Any bytes, made valid UTF-8. NULL is null. */
json_t *jsonv_text(const char *text);

/* These give null for what isn't positive, and so wasn't measured. */
json_t *jsonv_known(double value);
json_t *jsonv_known_count(uint64_t count);

/* In UTC. `format` is one of the two above. */
json_t *jsonv_time(int64_t unix_time, const char *format);

/* These take their JSON arguments over, even if NULL, and return the first or NULL. */
json_t *jsonv_append(json_t *array, json_t *item);
json_t *jsonv_set(json_t *object, const char *key, json_t *value);
json_t *jsonv_merge(json_t *object, json_t *more);

/* Appends the report as one line, with reals of that many digits, and frees it. */
int jsonv_write(buffer *out, json_t *report, unsigned digits, error *err);

#endif
