/* What one check has found, over all tables and databases. A zeroed finding has found nothing. */
#ifndef PGHAUL_VERIFY_FINDING_H
#define PGHAUL_VERIFY_FINDING_H

#include "loader/run/run.h"
#include "loader/verify/expected.h"

typedef enum remark_kind {
    REMARK_DIFFERS,   /* fails the check */
    REMARK_DOUBTFUL,  /* differs, but a person's script may have meant it to */
    REMARK_UNCHECKED, /* couldn't be looked at */
    REMARK_KIND_COUNT,
} remark_kind;

typedef struct verify_finding {
    uint64_t checked;
    double seconds;
    uint64_t counts[REMARK_KIND_COUNT];
    buffer lists[REMARK_KIND_COUNT]; /* the first few of each */
} verify_finding;

/* What a remark is about. Any part may be NULL or "". */
typedef struct subject {
    const expected_database *db;
    const char *type;
    const char *schema, *table, *name; /* each is quoted where SQL needs that */
    const char *text;                  /* is not */
} subject;

/* A difference is only doubtful in a database where a script's effects couldn't be followed. */
void finding_remark(verify_finding *f, remark_kind kind, subject about, const char *format, ...)
    PRINTF_LIKE(4, 5);

/*
 * For what couldn't be read. A missing privilege is no fault of the restore's, and nor is a
 * standby's refusal of an unlogged table.
 */
void finding_saved_error(verify_finding *f, subject about, const saved_error *what);

/* Adds the check to the run's result. `summary` begins its detail. */
int finding_conclude(verify_finding *f, run *r, const char *kind, const char *name, buffer *summary,
                     error *err);

void finding_free(verify_finding *f);

static inline subject subject_of_table(const expected_database *db, const expected_table *t)
{
    return (subject){.db = db, .schema = t->name.schema, .name = t->name.name};
}

#endif
