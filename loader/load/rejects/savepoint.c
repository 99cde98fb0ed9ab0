#include "loader/load/rejects/savepoint.h"

#include "loader/pg/sqlstate.h"

/* A deferred constraint would fail at the commit, where it can no longer be traced to a row. */
int savepoint_begin(savepoint *point, error *err)
{
    copy_writer *writer = point->writer;

    if (point->has_savepoint || !writer->conn)
        return 0;
    writer->freeze = false;
    if (copy_writer_begin(writer, err) ||
        pg_execute(writer->conn, "SET CONSTRAINTS ALL IMMEDIATE; SAVEPOINT pghaul", err))
        return -1;
    point->has_savepoint = true;
    point->kept = writer->pending;
    point->dropped = writer->dropped;
    return 0;
}

int savepoint_keep(savepoint *point, error *err)
{
    copy_writer *writer = point->writer;

    point->savepoints += writer->pending.rows > point->kept.rows;
    point->kept = writer->pending;
    point->dropped = writer->dropped;
    return writer->conn ? pg_execute(writer->conn, "RELEASE pghaul; SAVEPOINT pghaul", err) : 0;
}

/* A table that has changed would make every row look bad. Kept rows hold it locked. */
int savepoint_undo(savepoint *point, error *err)
{
    copy_writer *writer = point->writer;

    writer->pending = point->kept;
    writer->dropped = point->dropped;
    if (copy_writer_abort_copy(writer, err) || pg_execute(writer->conn, "ROLLBACK TO pghaul", err))
        return -1;
    if (point->savepoints)
        return 0;
    writer->checked = NULL;

    int status = writer->table ? copy_writer_check_table(writer, writer->table, err) : 0;
    writer->checked = NULL;
    return status;
}

int savepoint_commit(savepoint *point, error *err)
{
    *point = (savepoint){.writer = point->writer};
    return copy_writer_commit(point->writer, err);
}

bool savepoint_lacks_parent(const error *err)
{
    return sqlstate_is(err, SQLSTATE_FOREIGN_KEY);
}
