/* Tells which entry of an archive a statement of a plain dump would belong to. */
#ifndef PGHAUL_DUMP_SELECT_ENTRY_H
#define PGHAUL_DUMP_SELECT_ENTRY_H

#include "formats/base/name_map.h"
#include "formats/dump/dump.h"

/* Lists of types, with a bar after each. */
#define RELATIONS "TABLE|VIEW|FOREIGN TABLE|MATERIALIZED VIEW|SEQUENCE|COLUMN|"
#define DATA_TYPES "TABLE DATA|MATERIALIZED VIEW DATA|SEQUENCE SET|"
#define ROUTINES "FUNCTION|PROCEDURE|AGGREGATE|"
#define CONSTRAINTS "CONSTRAINT|CHECK CONSTRAINT|FK CONSTRAINT|"
#define LARGE_OBJECTS "BLOB|BLOBS|"
#define PUBLICATIONS "PUBLICATION|PUBLICATION TABLE|PUBLICATION TABLES IN SCHEMA|"
#define DATABASES "DATABASE|DATABASE PROPERTIES|"
#define MAY_HAVE_NO_SCHEMA                                                                         \
    LARGE_OBJECTS DATABASES                                                                        \
        "SCHEMA|EXTENSION|ROLE|TABLESPACE|CAST|TRANSFORM|PROCEDURAL LANGUAGE|"                     \
        "ACCESS METHOD|FOREIGN DATA WRAPPER|SERVER|USER MAPPING|EVENT TRIGGER|PUBLICATION|"        \
        "SUBSCRIPTION|DEFAULT ACL|PARAMETER|"

typedef enum part {
    PART_DEFINITION,
    PART_DATA,
    PART_STATISTICS,
} part;

/* The archive entry that a statement would be in, or that it would follow and depend on. */
typedef struct script_entry {
    const step *step;
    const char *type;
    sql_name name;   /* a routine's has its arguments */
    const char *key; /* among entry_finder.post_data, with the schema; or NULL */
    dump_section section;
    part part;
    sql_name parent; /* of a table that the statement makes a partition */
} script_entry;

/* What the statements so far have shown of one database. The caller checks the arenas. */
typedef struct entry_finder {
    const dump_info *info;
    const sql_context *context;
    arena *memory, *scratch; /* an entry's key is in the second */
    name_map post_data;      /* the objects made in that section */
    bool is_past_data;
} entry_finder;

/* Call it once for each statement, in order. */
script_entry entry_of(entry_finder *finder, const step *st);

bool type_is_among(const char *type, const char *types);

#endif
