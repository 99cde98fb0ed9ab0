/* What a format whose values have types, and may be nested, is told of a field's column. */
#ifndef PGHAUL_TYPES_TARGET_H
#define PGHAUL_TYPES_TARGET_H

#include "formats/types/compound.h"

typedef struct field_target {
    const char *name; /* of the field, as the input has it */
    const type_tree *type;
    bool is_array;
    bool is_json; /* the column is, or else its elements are */
    bool is_time; /* the server would read a number as some date, time or interval; or its elements
                   */
    bool is_text; /* its binary form is its text, and no flag says how to read that */
    bool needs_text;     /* a flag says how to read the value */
    const char *missing; /* what a record that lacks the field has, with slack after it; or NULL */
} field_target;

#endif
