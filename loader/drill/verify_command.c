#include "loader/drill/verify_command.h"

#include <inttypes.h>

#include "formats/base/clock.h"
#include "formats/stream/input.h"
#include "loader/drill/checks.h"
#include "loader/drill/verification.h"
#include "loader/pg/connect.h"
#include "loader/restore/open_dump.h"
#include "loader/run/packed_dump.h"

typedef struct verify_command {
    run *run;
    check_queries queries;
    source_dump dump;
    restore_options restore; /* the user's, with the names from each --filter already in it */
    arena memory;            /* has those names */
} verify_command;

/* If a password has to be asked for, a pipe must still be untouched. */
static int try_login(run *r, error *err)
{
    pg_server server = {.options = &r->options->connection, .stop_fd = r->stop_fds[0]};
    pg_conn *conn = NULL;
    int status = pg_connect(&conn, &server, NULL, err);

    pg_close(conn);
    pg_server_free(&server);
    return status;
}

static restore_request request_of(const verify_command *c)
{
    return (restore_request){.path = c->dump.path,
                             .shown_name = c->dump.file,
                             .given = &c->restore,
                             .connection = &c->run->options->connection};
}

/* A filter may be a pipe, so it is read once, for all the passes over the dump. */
static int choose_parts(verify_command *c, error *err)
{
    restore_request request = request_of(c);
    opened_dump in = {0};

    c->restore = c->run->options->restore;

    int status = open_dump(&in, c->run, &request, err);
    c->restore.dump = in.parts;
    c->restore.dump.pool = NULL;
    c->restore.filters = (text_list){0};
    c->memory = in.memory;
    in.memory = (arena){0};
    opened_dump_close(&in);
    return status;
}

static int prepare(verify_command *c, error *err)
{
    run *r = c->run;
    const char *list = r->options->restore.dump.use_list;

    r->result.verifies = true;
    r->result.drill.is_full = r->options->drill.level == VERIFY_FULL;
    run_enter_phase(r, "prepare");
    if (list && (input_is_stdin(list) || input_is(list, INPUT_PIPE)))
        return error_usage(err, "--use-list needs a file here, since verification reads it again");
    if (try_login(r, err) || queries_read(&c->queries, r, err) ||
        source_dump_open(&c->dump, r, err))
        return -1;
    return choose_parts(c, err);
}

static int verify(verify_command *c, error *err)
{
    dump_options parts = c->restore.dump;
    verification what = {&c->dump, &parts, &c->queries, &c->run->options->connection};

    parts.skips_drops = true;
    return verification_run(c->run, &what, err);
}

static int conclude(verify_command *c, int status, error *err)
{
    error secondary;

    source_dump_free(&c->dump);
    queries_free(&c->queries);
    arena_free(&c->memory);
    if (status == 0)
        return checks_all(c->run, err);

    /* What was found before the failure still stands. */
    checks_all(c->run, &secondary);
    c->run->failure_is_a_count = false;
    return -1;
}

int verify_run(run *r, error *err)
{
    verify_command c = {.run = r};
    bool matches = true;

    int status = prepare(&c, err) ||
                 (r->options->drill.sha256 && checks_digest(&matches, r, &c.dump, err)) ||
                 (matches && verify(&c, err));
    return conclude(&c, status, err);
}

/* A restore that reached its end is verified even if it had errors, to show what they cost. */
static int restore(verify_command *c, error *err)
{
    run *r = c->run;
    restore_request request = request_of(c);
    result_check check = {.kind = "restore", .name = "the restore"};

    r->result.input_count = 0; /* the restore lists the dump itself */

    double started = clock_now();
    int status = restore_into_server(r, &request, err);
    check.seconds = r->result.restore_seconds = clock_now() - started + packed_dump_seconds(r);
    if (status == 0) {
        checks_add(r, check, "%" PRIu64 " statement%s ran with no error", r->result.statements,
                   r->result.statements == 1 ? "" : "s");
        return 0;
    }
    if (!r->failure_is_a_count || !run_reset(r))
        return -1;
    check.outcome = CHECK_FAILED;
    checks_add(r, check, "%s", r->failure.message);
    return 0;
}

int restore_and_verify_run(run *r, error *err)
{
    verify_command c = {.run = r};

    if (r->options->drill.level == VERIFY_NOT_GIVEN)
        return restore_run(r, err);
    r->result.is_restore = true;
    if (prepare(&c, err) || restore(&c, err))
        return conclude(&c, -1, err);

    bool is_restored = result_count_checks(&r->result, CHECK_FAILED) == 0;
    int status = conclude(&c, verify(&c, err), err);

    /* The status "failed" would say that nothing is committed. */
    if (status && is_restored) {
        r->result.status = STATUS_PARTIAL;
        r->result.outcome = "the whole restore is committed";
    }
    return status;
}
