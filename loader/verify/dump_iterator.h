/* One pass over a dump's steps, which knows the database and the settings that each runs under. */
#ifndef PGHAUL_VERIFY_DUMP_ITERATOR_H
#define PGHAUL_VERIFY_DUMP_ITERATOR_H

#include "formats/dump/dump.h"
#include "formats/sql/token.h"
#include "loader/verify/verifier.h"

#define ITERATOR_SETTING_COUNT 9

/* One thread uses it at a time. */
typedef struct dump_iterator {
    verifier *v;
    dump *dump;
    step step;
    arena memory; /* lasts for one step */

    expected_database *db;
    const charset *encoding; /* NULL for the connection's own */
    sql_context context;
    buffer schema;                           /* the first of search_path, if that has been set */
    buffer settings[ITERATOR_SETTING_COUNT]; /* the last SET of each that bears on values */
} dump_iterator;

/* The caller closes it, whatever the outcome. */
int dump_iterator_open(dump_iterator *iterator, verifier *v, error *err);
int dump_iterator_next(dump_iterator *iterator, error *err);
void dump_iterator_close(dump_iterator *iterator);

/* Gives the dump's name to an error in reading it, and returns -1. */
int dump_iterator_blame(const dump_iterator *iterator, error *err);

/* These are in UTF-8, and last for one step. A name with no schema is given the likeliest. */
const char *dump_iterator_text(dump_iterator *iterator, const char *text);
sql_name dump_iterator_name(dump_iterator *iterator, sql_name name);

/* The SETs so far: those that the server must have run before it reads more SQL, and the rest. */
void dump_iterator_settings(buffer *first, buffer *rest, const dump_iterator *iterator);

tokenizer dump_iterator_tokens(const dump_iterator *iterator);

#endif
