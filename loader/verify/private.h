/* The steps of a verification, each in a file of its own. They add to the verifier's findings. */
#ifndef PGHAUL_VERIFY_PRIVATE_H
#define PGHAUL_VERIFY_PRIVATE_H

#include "loader/verify/dump_iterator.h"

/* scan_dump.c: reads the whole dump into the verifier's `expected`. */
int scan_dump(verifier *v, error *err);

/* created_objects.c: notes the objects that the step creates. Running out of memory breaks the
 * arena. */
void created_objects_add(dump_iterator *iterator);

/* Whether the step drops something that the dump may have created. */
bool created_object_is_dropped(dump_iterator *iterator);

/* objects.c: "objects" and "validity". */
int objects_check(verifier *v, expected_database *db, error *err);

/* tables.c: reads the tables back, judges "rows", and finds those whose contents are disputed. */
int tables_read(verifier *v, expected_database *db, error *err);

/* Judges "contents", once the disputed tables have been reparsed. */
void tables_check_contents(verifier *v, const expected_database *db);

/* Appends the COPY that writes a relation's rows as `t`'s are compared, up to the relation. */
void tables_begin_copy(buffer *sql, const expected_table *t);
void tables_end_copy(buffer *sql, const expected_table *t);
void tables_quote(buffer *sql, const expected_table *t);

/* reparse.c: has the server read the dump's text for the disputed tables of all databases. */
int reparse_disputed(verifier *v, error *err);

/* blobs.c: the large object that the dump is writing. A zeroed one is closed. */
typedef struct blob_writer {
    bool is_open;
    expected_blob blob;
    buffer row;
} blob_writer;

void blobs_note(blob_writer *writer, dump_iterator *iterator);

/* Large objects' part of "rows" and of "contents". */
int blobs_check(verifier *v, expected_database *db, error *err);

/* sequences.c: notes a setval(), and judges "sequences". */
void sequences_note(dump_iterator *iterator);
int sequences_check(verifier *v, const expected_database *db, error *err);

/* cluster.c: judges "rows" by whether each table can be read, and lists the tables in the result.
 */
int cluster_count_rows(verifier *v, error *err);

/* amcheck.c */
int amcheck_run(verifier *v, const expected_database *db, error *err);

#endif
