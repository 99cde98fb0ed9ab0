/* One pass over a dump's steps, which knows the database and the settings that each runs under. */
#ifndef PGHAUL_VERIFY_DUMP_ITERATOR_H
#define PGHAUL_VERIFY_DUMP_ITERATOR_H

#include "formats/dump/dump.h"
#include "formats/sql/token.h"
#include "loader/verify/verifier.h"

#define WALK_SETTING_COUNT 9

/* One thread uses it at a time. */
typedef struct walk {
    verifier *v;
    dump *dump;
    step step;
    arena memory; /* lasts for one step */

    expected_database *db;
    const charset *encoding; /* NULL for the connection's own */
    sql_context context;
    buffer schema;                       /* the first of search_path, if that has been set */
    buffer settings[WALK_SETTING_COUNT]; /* the last SET of each that bears on values */
} walk;

/* The caller closes it, whatever the outcome. */
int walk_open(walk *w, verifier *v, error *err);
int walk_next(walk *w, error *err);
void walk_close(walk *w);

/* Gives the dump's name to an error in reading it, and returns -1. */
int walk_blame(const walk *w, error *err);

/* These are in UTF-8, and last for one step. A name with no schema is given the likeliest. */
const char *walk_text(walk *w, const char *text);
sql_name walk_name(walk *w, sql_name name);

/* The SETs so far: those that the server must have run before it reads more SQL, and the rest. */
void walk_settings(buffer *first, buffer *rest, const walk *w);

tokenizer walk_tokens(const walk *w);

#endif
