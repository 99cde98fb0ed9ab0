#include "loader/drill/verification.h"

#include <string.h>

#include "formats/base/clock.h"
#include "loader/drill/checks.h"
#include "loader/verify/verify.h"

/* With no restore to describe, these are what a history compares. */
static void record_work(run *r, const verify_summary *found)
{
    result *res = run_lock(r);

    res->unlisted = (result_table){.rows = found->rows, .bytes = found->bytes};
    result_add_number(res, "jobs", (int64_t)found->jobs);
    result_add_setting(res, "level", res->drill.is_full ? "full" : "counts");
    run_unlock(r);
}

static int check_database(run *r, const verification *what, error *err)
{
    connection_options restored = *what->connection;
    verify_request request = {.path = what->dump->path,
                              .file = what->dump->file,
                              .parts = what->parts,
                              .connection = what->connection,
                              .is_full = r->options->drill.level == VERIFY_FULL,
                              .is_read_only = !r->result.is_drill};
    verify_summary found;

    if (verify_restore(&found, r, &request, err))
        return -1;
    if (result_is_verify_command(&r->result))
        record_work(r, &found);

    /* A dump that creates its database was restored there, whichever one the user named. */
    if (!r->result.is_drill && found.database && !what->dump->info.is_cluster) {
        restored.database = found.database;
        if (strcmp(found.database, r->result.server.database) != 0)
            run_note(r, "the dump connects to the database \"%s\", so that one was verified",
                     found.database);
    }
    return queries_run(what->queries, r, &restored, err);
}

/* Reading the dump warms the cache, so its digest comes first only where it has to be trusted. */
int verification_run(run *r, const verification *what, error *err)
{
    double started = clock_now();
    bool matches;

    run_enter_phase(r, "verify");
    atomic_store(&r->total, 0);
    if (!r->result.drill.dump.sha256 && checks_digest(&matches, r, what->dump, err))
        return -1;
    if (what->connection && check_database(r, what, err))
        return -1;
    if (source_dump_check(what->dump, r, err))
        return -1;
    r->result.drill.verify_seconds = clock_now() - started;
    return 0;
}
