/*
 * Arrays, ranges, multiranges and composite values, under the contract of types.h. They can be many
 * times the size of their text, so they are written to a buffer that grows.
 */
#ifndef PGHAUL_TYPES_COMPOUND_H
#define PGHAUL_TYPES_COMPOUND_H

#include "formats/base/buffer.h"
#include "formats/types/types.h"

typedef enum type_kind {
    TYPE_SCALAR,
    TYPE_ARRAY,      /* its part is the element, whose delimiter is a comma; array_nulls is on */
    TYPE_RANGE,      /* its part is the subtype */
    TYPE_MULTIRANGE, /* its part is the range */
    TYPE_RECORD,     /* its parts are the attributes, and there is at least one */
} type_kind;

/* A type, seen through any domains. */
typedef struct type_tree {
    type_kind kind;
    uint32_t oid; /* as declared, so perhaps a domain's */
    int32_t typmod;
    type_encoder encode;  /* NULL if it, or any part, has no encoder */
    type_appender append; /* a scalar's, if its `encode` is compound_decline() */
    const struct type_tree *parts;
    size_t part_count;
} type_tree;

/* The `encode` of all that needs compound_append(). It declines, so only then need a caller look.
 */
ptrdiff_t compound_decline(char *out, const char *text, size_t length, const type_context *context);

/* The tree of a type that has no parts. */
type_tree type_tree_of_scalar(const type_identity *type, int32_t typmod);

/*
 * Appends a value's length and its binary form. If it declines, or has no memory, it returns false
 * and leaves the buffer's length as it was.
 */
bool compound_append(buffer *out, const type_tree *type, const char *text, size_t length,
                     const type_context *context);

#endif
