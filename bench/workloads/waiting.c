/*
 * Databases whose indexes, keys and views sleep in place of working. A restore of one takes no
 * processor time, so its schedule shows as it would on a machine with a core for each job.
 * The number of rows is that of the objects of each shape.
 */
#include <inttypes.h>

#include "bench/workloads/workload.h"

/*
 * ANALYZE evaluates an index's expression too, but on a large table only for a sample, so here it
 * doesn't sleep. Nor does the script that builds the database. A foreign key compares with its
 * index's operator, which is how it is made to sleep.
 */
static const char prologue[] =
    "SET waiting.is_source = on;\n"
    "CREATE FUNCTION slow(n integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql AS $$\n"
    "BEGIN\n"
    "    IF current_setting('waiting.is_source', true) IS NULL AND current_query() !~ 'ANALYZE' "
    "THEN\n"
    "        PERFORM pg_sleep(0.5);\n"
    "    END IF;\n"
    "    RETURN n;\n"
    "END$$;\n"
    "CREATE FUNCTION slow_equal(a integer, b integer) RETURNS boolean IMMUTABLE LANGUAGE sql\n"
    "    AS 'SELECT public.slow(a) = b';\n"
    "CREATE OPERATOR === (FUNCTION = slow_equal, LEFTARG = integer, RIGHTARG = integer);\n"
    "CREATE OPERATOR CLASS slow_ops FOR TYPE integer USING btree AS OPERATOR 3 ===,\n"
    "    FUNCTION 1 btint4cmp(integer, integer);\n"
    "CREATE TABLE shared AS SELECT 1 AS n;\n";

/* Each shape is the SQL for one of its objects, in which # is the object's number. */
static const char indexes[] = "CREATE TABLE indexed# AS SELECT 1 AS n;\n"
                              "CREATE INDEX ON indexed# (slow(n));\n"
                              "CREATE UNIQUE INDEX ON shared ((slow(n) + #));\n";

static const char methods[] = "CREATE TABLE searched# AS SELECT 1 AS n;\n"
                              "CREATE INDEX ON searched# USING gin ((ARRAY[slow(n)]));\n"
                              "ALTER TABLE searched# ADD EXCLUDE (slow(n) WITH =);\n";

static const char views[] =
    "CREATE MATERIALIZED VIEW lower# AS SELECT slow(n) AS n FROM shared;\n"
    "CREATE INDEX ON lower# (slow(n));\n"
    "CREATE INDEX ON lower# (slow(-n));\n"
    "CREATE VIEW between# AS TABLE lower#;\n"
    "CREATE MATERIALIZED VIEW upper# AS SELECT slow(n) AS n FROM between#;\n";

static const char partitions[] =
    "CREATE TABLE parent# AS SELECT 1 AS n;\n"
    "CREATE UNIQUE INDEX ON parent# (n slow_ops);\n"
    "CREATE TABLE child# (n integer REFERENCES parent# (n)) PARTITION BY LIST (n);\n"
    "CREATE TABLE child#_a PARTITION OF child# FOR VALUES IN (1);\n"
    "CREATE TABLE child#_b PARTITION OF child# DEFAULT;\n"
    "INSERT INTO child# VALUES (1);\n"
    "CREATE INDEX ON child# (slow(n));\n";

static int write_shapes(output_text *out, const workload_rows *size, bool with_rows, error *err)
{
    (void)with_rows;
    buffer_puts(&out->text, prologue);
    for (const char *const *shape = size->work->shapes; *shape; shape++) {
        for (uint64_t number = 0; number < size->end; number++) {
            for (const char *at = *shape; *at; at++) {
                if (*at == '#')
                    buffer_printf(&out->text, "%" PRIu64, number);
                else
                    buffer_putc(&out->text, *at);
            }
            if (output_spill(out, err) < 0)
                return -1;
        }
    }
    return 0;
}

#define WAITING(title, about, ...)                                                                 \
    {                                                                                              \
        .name = (title), .summary = (about), .kind = WORKLOAD_RESTORE, .rows = 8, .jobs = 16,      \
        .write_script = write_shapes, .shapes = (const char *const[]){__VA_ARGS__, NULL},          \
    }

const workload waiting_workloads[] = {
    WAITING("waiting", "objects of each shape below, which sleep; restored with -j16", indexes,
            methods, views, partitions),
    WAITING("waiting-indexes", "tables with an index, and indexes on one table", indexes),
    WAITING("waiting-methods", "GIN indexes and exclusion constraints", methods),
    WAITING("waiting-views", "pairs of materialized views, with indexes", views),
    WAITING("waiting-partitions", "partitioned tables with a foreign key and an index", partitions),
};
