/*
 * One value of a leaf, for PostgreSQL. Every value has a text, and the server's reading of that
 * text decides what is stored. A value goes straight to a binary form only where that stores the
 * same.
 */
#ifndef PGHAUL_PARQUET_VALUE_H
#define PGHAUL_PARQUET_VALUE_H

#include "formats/parquet/schema.h"
#include "formats/types/compound.h"

/* The most that a leaf_encoder writes. */
#define LEAF_ENCODER_ROOM 32

/* Returns the bytes written, or ENCODE_DECLINED for a value that has to go by its text. */
typedef ptrdiff_t (*leaf_encoder)(char *out, span value, const parquet_node *leaf);

/* From the leaf's values to the type that has `target` as its encoder, or NULL. */
leaf_encoder leaf_find_encoder(const parquet_node *leaf, type_encoder target);

/*
 * Appends a value's text, as is best for a column of type `target`: bytes that aren't marked as a
 * string are one all the same, unless the column is binary. False for a value that has no text.
 */
bool leaf_write_text(buffer *out, span value, const parquet_node *leaf, const type_tree *target);

/* The same as JSON. `target` is the type of an array's elements, or NULL. */
bool leaf_write_json(buffer *out, span value, const parquet_node *leaf, const type_tree *target);

#endif
