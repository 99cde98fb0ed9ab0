/* An archive's table of contents: which entries the options select, and in what order. */
#ifndef PGHAUL_DUMP_ARCHIVE_TOC_SELECT_H
#define PGHAUL_DUMP_ARCHIVE_TOC_SELECT_H

#include <string.h>

#include "formats/dump/archive/archive.h"
#include "formats/dump/options.h"

typedef enum entry_part {
    PART_SCHEMA = 1 << 0,
    PART_DATA = 1 << 1,
    PART_STATISTICS = 1 << 2,
    PART_SETTING = 1 << 3, /* goes into the opening SETs, whatever is selected */
} entry_part;

typedef struct choice {
    const archive_entry *entry;
    unsigned parts;       /* the wanted ones: a mask of entry_part */
    dump_section section; /* the entry's, or that of the last one before it that has one */
    bool is_listed;       /* by --use-list, or there is none */
    bool is_named;        /* by --table, --index and the like, or it is a dependent of one */
} choice;

typedef struct contents {
    const archive_header *header;
    const dump_options *opts;
    arena memory;

    size_t count;
    choice *choices; /* in the archive's order */
    choice **order;  /* in the order of the restore */
    choice **by_id;

    const charset *encoding;
    const char *search_path; /* the SQL that sets it; NULL where each entry needs its own */
    sql_context context;
    bool has_schema; /* any entry's definition is wanted */
} contents;

/* The header and the options must outlive it. Free it whatever the outcome. */
int contents_choose(contents *out, const archive_header *header, const dump_options *opts,
                    error *err);
void contents_free(contents *all);

/* NULL if no entry has that id. */
choice *contents_find(const contents *all, int id);

/* How an entry's SQL is read. `entry` may be NULL. */
sql_context contents_context(const contents *all, const archive_entry *entry);

/* Writes what pg_restore -l would. */
void contents_list(buffer *out, const contents *all);

/* Parts of contents_choose(). The first sets `order` and `is_listed`; the second, `is_named`. */
int contents_read_list(contents *all, const char *path, error *err);
int contents_name_dependents(contents *all, error *err);

/* Whether the entry's type is one of a list like "TABLE,TABLE DATA". */
bool entry_is(const archive_entry *entry, const char *types);

/* Names the entry as the object of an error, and returns -1. */
int entry_blame(error *err, const archive_entry *entry);

static inline bool begins_with(const char *text, const char *start)
{
    return text && strncmp(text, start, strlen(start)) == 0;
}

#define PRIVILEGE_TYPES "ACL,ACL LANGUAGE,DEFAULT ACL"
#define DATABASE_TYPES "DATABASE,DATABASE PROPERTIES"

#endif
