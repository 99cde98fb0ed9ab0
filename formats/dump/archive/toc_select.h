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

typedef struct toc_choice {
    const archive_entry *entry;
    unsigned parts;       /* the wanted ones: a mask of entry_part */
    dump_section section; /* the entry's, or that of the last one before it that has one */
    bool is_listed;       /* by --use-list, or there is none */
    bool is_named;        /* by --table, --index and the like, or it is a dependent of one */
} toc_choice;

typedef struct toc_selection {
    const archive_header *header;
    const dump_options *opts;
    arena memory;

    size_t count;
    toc_choice *choices; /* in the archive's order */
    toc_choice **order;  /* in the order of the restore */
    toc_choice **by_id;

    const charset *encoding;
    const char *search_path; /* the SQL that sets it; NULL where each entry needs its own */
    sql_context context;
    bool has_schema; /* any entry's definition is wanted */
} toc_selection;

/* The header and the options must outlive it. Free it whatever the outcome. */
int toc_select(toc_selection *out, const archive_header *header, const dump_options *opts,
               error *err);
void toc_select_free(toc_selection *all);

/* NULL if no entry has that id. */
toc_choice *toc_select_find(const toc_selection *all, int id);

/* How an entry's SQL is read. `entry` may be NULL. */
sql_context toc_select_context(const toc_selection *all, const archive_entry *entry);

/* Writes what pg_restore -l would. */
void toc_list(buffer *out, const toc_selection *all);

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
