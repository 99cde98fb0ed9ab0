#include "formats/parquet/schema.h"

#include <inttypes.h>
#include <stdlib.h>

#include "formats/base/bytes.h"

enum {
    REPETITION_REQUIRED,
    REPETITION_OPTIONAL,
    REPETITION_REPEATED,
};

/* The footer has the tree as a list, in which a group is followed by its children. */
typedef struct element {
    parquet_node node; /* with its name and types */
    int64_t physical, length, repetition, children;
} element;

typedef struct schema_builder {
    arena *memory;
    const element *next, *end;
    size_t leaves;
} schema_builder;

int parquet_damaged(error *err, const char *what)
{
    return error_set(err, "the Parquet file is damaged: %s", what);
}

/* Elements */

/* By the number of a ConvertedType, which a LogicalType overrules. */
static const struct {
    logical_type type;
    int bits, per_second;
} converted_types[] = {
    {.type = LOGICAL_STRING},
    {.type = LOGICAL_MAP},
    {.type = LOGICAL_MAP},
    {.type = LOGICAL_LIST},
    {.type = LOGICAL_STRING},
    {.type = LOGICAL_DECIMAL},
    {.type = LOGICAL_DATE},
    {LOGICAL_TIME, .per_second = 1000},
    {LOGICAL_TIME, .per_second = 1000000},
    {LOGICAL_TIMESTAMP, .per_second = 1000},
    {LOGICAL_TIMESTAMP, .per_second = 1000000},
    {LOGICAL_UNSIGNED, .bits = 8},
    {LOGICAL_UNSIGNED, .bits = 16},
    {LOGICAL_UNSIGNED, .bits = 32},
    {LOGICAL_UNSIGNED, .bits = 64},
    {LOGICAL_SIGNED, .bits = 8},
    {LOGICAL_SIGNED, .bits = 16},
    {LOGICAL_SIGNED, .bits = 32},
    {LOGICAL_SIGNED, .bits = 64},
    {.type = LOGICAL_JSON},
    {.type = LOGICAL_BYTES},
    {.type = LOGICAL_INTERVAL},
};

/* By a LogicalType's field. Geometries are bytes, and so is what a later version adds. */
static const logical_type logical_types[] = {
    [1] = LOGICAL_STRING,  [2] = LOGICAL_MAP,    [3] = LOGICAL_LIST,     [4] = LOGICAL_STRING,
    [5] = LOGICAL_DECIMAL, [6] = LOGICAL_DATE,   [7] = LOGICAL_TIME,     [8] = LOGICAL_TIMESTAMP,
    [10] = LOGICAL_SIGNED, [11] = LOGICAL_NULL,  [12] = LOGICAL_JSON,    [13] = LOGICAL_BYTES,
    [14] = LOGICAL_UUID,   [15] = LOGICAL_FLOAT, [16] = LOGICAL_VARIANT,
};

static int64_t read_time_unit(thrift *in, const thrift_field *unit)
{
    int64_t per_second = 0;

    for (thrift_field f = {0}; thrift_enter(in, unit) && thrift_next(&f, in); thrift_skip(in, &f))
        per_second = f.id == 1 ? 1000 : f.id == 2 ? 1000000 : f.id == 3 ? 1000000000 : 0;
    return per_second;
}

static void read_type_details(parquet_node *node, thrift *in)
{
    logical_type type = node->type;
    bool is_time = type == LOGICAL_TIME || type == LOGICAL_TIMESTAMP;

    for (thrift_field f = {0}; thrift_next(&f, in);) {
        if (type == LOGICAL_DECIMAL && (f.id == 1 || f.id == 2))
            *(f.id == 1 ? &node->scale : &node->precision) = thrift_integer(in, &f);
        else if (is_time && f.id == 1)
            node->is_utc = thrift_boolean(in, &f);
        else if (is_time && f.id == 2)
            node->per_second = read_time_unit(in, &f);
        else if (type == LOGICAL_SIGNED && f.id == 1)
            node->bits = thrift_integer(in, &f);
        else if (type == LOGICAL_SIGNED && f.id == 2)
            node->type = thrift_boolean(in, &f) ? LOGICAL_SIGNED : LOGICAL_UNSIGNED;
        else
            thrift_skip(in, &f);
    }
}

static void read_logical_type(parquet_node *node, thrift *in, const thrift_field *logical)
{
    for (thrift_field f = {0}; thrift_enter(in, logical) && thrift_next(&f, in);) {
        if ((uint64_t)f.id < COUNT_OF(logical_types) && logical_types[f.id] &&
            thrift_enter(in, &f)) {
            node->type = logical_types[f.id];
            read_type_details(node, in);
        } else {
            thrift_skip(in, &f);
        }
    }
}

static void read_element(element *out, arena *memory, thrift *in)
{
    parquet_node *node = &out->node;
    int64_t converted = -1;
    int64_t *numbers[] = {
        [1] = &out->physical, &out->length, &out->repetition, [5] = &out->children,
        &converted,           &node->scale, &node->precision};

    *out = (element){.node.name = "", .physical = -1};
    for (thrift_field f = {0}; thrift_next(&f, in);) {
        if (f.id == 4) {
            span name = thrift_bytes(in, &f);

            node->name = arena_slice(memory, name.at, span_length(name));
        } else if (f.id == 10) {
            read_logical_type(node, in, &f);
        } else if ((uint64_t)f.id < COUNT_OF(numbers) && numbers[f.id]) {
            *numbers[f.id] = thrift_integer(in, &f);
        } else {
            thrift_skip(in, &f);
        }
    }
    if (node->type == LOGICAL_NONE && (uint64_t)converted < COUNT_OF(converted_types)) {
        node->type = converted_types[converted].type;
        node->bits = converted_types[converted].bits;
        node->per_second = converted_types[converted].per_second;
        node->is_utc = true;
    }
}

/* Leaves */

static bool fits_physical_type(const parquet_node *leaf)
{
    physical_type is = leaf->physical;
    bool is_integer = is == PHYSICAL_INT32 || is == PHYSICAL_INT64;
    bool is_bytes = is == PHYSICAL_BYTE_ARRAY || is == PHYSICAL_FIXED;

    switch (leaf->type) {
    case LOGICAL_SIGNED:
    case LOGICAL_UNSIGNED:
        return is_integer;
    case LOGICAL_FLOAT:
        return is == PHYSICAL_FIXED && leaf->width == 2;
    case LOGICAL_DECIMAL:
        return is_integer || is_bytes;
    case LOGICAL_DATE:
        return is == PHYSICAL_INT32;
    case LOGICAL_TIME:
        return is_integer && leaf->per_second;
    case LOGICAL_TIMESTAMP:
        return is == PHYSICAL_INT64 && leaf->per_second;
    case LOGICAL_INTERVAL:
        return is == PHYSICAL_FIXED && leaf->width == 12;
    case LOGICAL_UUID:
        return is == PHYSICAL_FIXED && leaf->width == 16;
    default:
        return leaf->type == LOGICAL_NULL || (leaf->type < LOGICAL_NULL && is_bytes);
    }
}

static int build_leaf(parquet_node *leaf, const element *from, error *err)
{
    static const struct {
        logical_type type;
        size_t width;
    } plain[] = {{LOGICAL_BOOLEAN, 1},    {LOGICAL_SIGNED, 4}, {LOGICAL_SIGNED, 8},
                 {LOGICAL_TIMESTAMP, 12}, {LOGICAL_FLOAT, 4},  {LOGICAL_FLOAT, 8},
                 {LOGICAL_BYTES, 0},      {LOGICAL_BYTES, 0}};

    if ((uint64_t)from->physical >= COUNT_OF(plain) ||
        (from->physical == PHYSICAL_FIXED && (from->length < 1 || from->length > INT32_MAX)))
        return parquet_damaged(err, "a column has no valid type");
    leaf->physical = (physical_type)from->physical;
    leaf->width =
        leaf->physical == PHYSICAL_FIXED ? (size_t)from->length : plain[leaf->physical].width;
    if (leaf->type == LOGICAL_NONE || leaf->physical == PHYSICAL_INT96) {
        leaf->type = plain[leaf->physical].type;
        leaf->is_utc = false;
    } else if (!fits_physical_type(leaf)) {
        leaf->obstacle = "its logical type doesn't fit the type that it is stored in";
    } else if (leaf->type == LOGICAL_DECIMAL &&
               (leaf->scale < 0 || leaf->scale > leaf->precision || leaf->precision < 1 ||
                leaf->precision > PARQUET_MOST_DIGITS)) {
        leaf->obstacle = "its precision is not from 1 to 1000, or its scale is not within that";
    }
    if (leaf->bits < 1 || leaf->bits > 64)
        leaf->bits = 8 * (int64_t)leaf->width;
    return 0;
}

/* Groups */

static int build_node(parquet_node *out, schema_builder *b, uint32_t definition,
                      uint32_t repetition, bool is_item, int depth, error *err);

/* The items of a list or a map are one level further down, in both ways. */
static int build_children(parquet_node *node, schema_builder *b, int64_t count, bool are_items,
                          int depth, error *err)
{
    bool repeats = node->type != LOGICAL_STRUCT;

    if (count < 0 || count > b->end - b->next)
        return parquet_damaged(err, "its schema ends too soon");
    node->children = arena_alloc(b->memory, (size_t)count + 1, sizeof *node->children);
    if (!node->children)
        return error_no_memory(err);
    for (parquet_node *child = node->children; child < node->children + count; child++) {
        if (build_node(child, b, node->definition + repeats, node->repetition + repeats, are_items,
                       depth + 1, err))
            return -1;
        node->child_count++;
        if (!node->obstacle)
            node->obstacle = child->obstacle;
    }
    if (!count)
        node->obstacle = "it has a struct with no fields";
    return 0;
}

/* Older writers have no group between a list's repeated field and its item. */
static bool is_item_itself(const element *repeated, const element *end, const char *list)
{
    const char *name = repeated->node.name;
    size_t length = strlen(list);

    return repeated->children != 1 || repeated + 1 == end ||
           repeated[1].repetition == REPETITION_REPEATED || strcmp(name, "array") == 0 ||
           (strncmp(name, list, length) == 0 && strcmp(name + length, "_tuple") == 0);
}

static int build_group(parquet_node *node, schema_builder *b, const element *from, int depth,
                       error *err)
{
    const element *inner = b->next;
    bool repeats =
        from->children == 1 && inner < b->end && inner->repetition == REPETITION_REPEATED;

    if (repeats && node->type == LOGICAL_LIST && is_item_itself(inner, b->end, node->name))
        return build_children(node, b, 1, true, depth, err);
    if (repeats && (node->type == LOGICAL_LIST ||
                    (node->type == LOGICAL_MAP && (inner->children == 1 || inner->children == 2))))
        return build_children(node, b, b->next++->children, false, depth, err);
    if (node->type == LOGICAL_VARIANT)
        node->obstacle = "it has the type VARIANT, which pghaul does not read";
    node->type = LOGICAL_STRUCT;
    return build_children(node, b, from->children, false, depth, err);
}

/* A repeated field that isn't a list's item is a list of itself, which can't be null. */
static int build_node(parquet_node *out, schema_builder *b, uint32_t definition,
                      uint32_t repetition, bool is_item, int depth, error *err)
{
    const element *from = b->next;
    int status;

    if (depth > PARQUET_DEEPEST)
        return error_set(err, "the Parquet file's columns are nested more than %d deep",
                         PARQUET_DEEPEST);
    if (from == b->end || (uint64_t)from->repetition > REPETITION_REPEATED)
        return parquet_damaged(err, "its schema is not a tree");
    *out = from->node;
    out->definition = definition + (from->repetition == REPETITION_OPTIONAL);
    out->repetition = repetition;
    out->first_leaf = b->leaves;
    if (from->repetition == REPETITION_REPEATED && !is_item) {
        out->type = LOGICAL_LIST;
        status = build_children(out, b, 1, true, depth, err);
    } else if (b->next++->children || from->physical < 0) {
        status = build_group(out, b, from, depth, err);
    } else {
        status = build_leaf(out, from, err);
        b->leaves++;
    }
    out->leaf_count = b->leaves - out->first_leaf;
    return status;
}

int parquet_read_schema(parquet_node *root, arena *memory, thrift *in, size_t count, error *err)
{
    if (count > PARQUET_MOST_FIELDS)
        return error_set(err, "the Parquet file has more than %d fields", PARQUET_MOST_FIELDS);

    element *all = calloc(count + 1, sizeof *all);
    if (!all)
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++)
        read_element(&all[i], memory, in);
    *root = (parquet_node){.type = LOGICAL_STRUCT};

    schema_builder b = {memory, all + 1, all + count, 0};
    int status = in->has_failed || !count ? parquet_damaged(err, "its schema can't be read")
                                          : build_children(root, &b, all->children, false, 0, err);
    if (status == 0 && b.next != b.end)
        status = parquet_damaged(err, "its schema is not a tree");
    root->leaf_count = b.leaves;
    free(all);
    return status ? -1 : arena_check(memory, err);
}

/* Types */

static const char *name_integer(int64_t bits)
{
    return bits <= 16   ? "smallint"
           : bits <= 32 ? "integer"
           : bits <= 64 ? "bigint"
                        : "numeric(20,0)";
}

const char *parquet_type_name(arena *memory, const parquet_node *column)
{
    static const char *const names[LOGICAL_VARIANT + 1] = {
        [LOGICAL_BOOLEAN] = "boolean",   [LOGICAL_DATE] = "date",   [LOGICAL_TIME] = "time",
        [LOGICAL_INTERVAL] = "interval", [LOGICAL_UUID] = "uuid",   [LOGICAL_STRING] = "text",
        [LOGICAL_JSON] = "jsonb",        [LOGICAL_BYTES] = "bytea", [LOGICAL_STRUCT] = "jsonb",
        [LOGICAL_MAP] = "jsonb"};
    const char *item;

    switch (column->type) {
    case LOGICAL_SIGNED:
    case LOGICAL_UNSIGNED:
        return name_integer(column->bits + (column->type == LOGICAL_UNSIGNED));
    case LOGICAL_FLOAT:
        return column->width == sizeof(double) ? "double precision" : "real";
    case LOGICAL_DECIMAL:
        return arena_printf(memory, "numeric(%" PRId64 ",%" PRId64 ")", column->precision,
                            column->scale);
    case LOGICAL_TIMESTAMP:
        return column->is_utc ? "timestamptz" : "timestamp";
    case LOGICAL_LIST:
        /* An array of arrays must be even, which a list of lists need not be. */
        if (column->children->type >= LOGICAL_STRUCT)
            return "jsonb";
        item = parquet_type_name(memory, column->children);
        return arena_printf(memory, "%s[]", item ? item : "text");
    default:
        return names[column->type];
    }
}
