#include "loader/load/rejects/savepoint.h"

#include <string.h>

#define SQLSTATE_FOREIGN_KEY "23503"

/* A deferred constraint would fail at the commit, where it can no longer be traced to a row. */
int trial_begin(trial *t, error *err)
{
    lane *l = t->lane;

    if (t->has_savepoint || !l->conn)
        return 0;
    l->freeze = false;
    if (lane_begin(l, err) ||
        pg_execute(l->conn, "SET CONSTRAINTS ALL IMMEDIATE; SAVEPOINT pghaul", err))
        return -1;
    t->has_savepoint = true;
    t->kept = l->pending;
    t->dropped = l->dropped;
    return 0;
}

int trial_keep(trial *t, error *err)
{
    lane *l = t->lane;

    t->savepoints += l->pending.rows > t->kept.rows;
    t->kept = l->pending;
    t->dropped = l->dropped;
    return l->conn ? pg_execute(l->conn, "RELEASE pghaul; SAVEPOINT pghaul", err) : 0;
}

/* A table that has changed would make every row look bad. Kept rows hold it locked. */
int trial_undo(trial *t, error *err)
{
    lane *l = t->lane;

    l->pending = t->kept;
    l->dropped = t->dropped;
    if (lane_abort_copy(l, err) || pg_execute(l->conn, "ROLLBACK TO pghaul", err))
        return -1;
    if (t->savepoints)
        return 0;
    l->checked = NULL;

    int status = l->table ? lane_check_table(l, l->table, err) : 0;
    l->checked = NULL;
    return status;
}

int trial_commit(trial *t, error *err)
{
    *t = (trial){.lane = t->lane};
    return lane_commit(t->lane, err);
}

static bool is_in_class(const error *err, const char *classes)
{
    for (; *classes; classes += 2)
        if (strncmp(err->sqlstate, classes, 2) == 0)
            return true;
    return false;
}

/*
 * Bad data, a constraint, a limit or a trigger's RAISE; or almost any error of a type's own input,
 * which is known by its naming a column. A sequence that has run out is no row's fault.
 */
bool trial_blames_row(const error *err)
{
    if (err->kind != ERROR_FAILED || strcmp(err->sqlstate, "2200H") == 0)
        return false;
    return is_in_class(err, "22234454P0") ||
           (err->column[0] && is_in_class(err, "420A3FXX") && strcmp(err->sqlstate, "42501") != 0);
}

bool trial_lacks_parent(const error *err)
{
    return strcmp(err->sqlstate, SQLSTATE_FOREIGN_KEY) == 0;
}
