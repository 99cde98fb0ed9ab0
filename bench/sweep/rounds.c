#include "bench/sweep/rounds.h"

#include <inttypes.h>

#include "bench/sweep/disk.h"
#include "bench/sweep/load.h"
#include "bench/sweep/replay.h"
#include "bench/sweep/sample.h"
#include "bench/sweep/size.h"
#include "bench/sweep/table.h"
#include "bench/workloads/random.h"
#include "formats/base/clock.h"

static double time_left(const sweep *s)
{
    return s->watch.deadline - clock_now();
}

/* Sent as text, the rows are what the server's own parser makes of them. */
static int load_reference(sweep_variant *pilot, sweep *s, uint64_t rows, error *err)
{
    double seconds;

    *pilot = (sweep_variant){.server = s->servers, .flags = {{"wire", "text"}}, .flag_count = 1};
    if (sweep_sample_write(s, rows, err) < 0)
        return -1;
    if (sweep_table_empty(s, s->servers, err) < 0 || sweep_load(&seconds, s, pilot, err) < 0 ||
        sweep_table_count(&s->sample.rows, &s->sample.checksum, s, s->servers, err) < 0)
        return -1;
    if (s->sample.rows != pilot->rows || (!s->args->sweep.file && s->sample.rows != rows))
        return error_set(err, "the first load stored %" PRIu64 " rows, and not %" PRIu64,
                         s->sample.rows, s->args->sweep.file ? pilot->rows : rows);
    return s->sample.rows ? 0 : error_set(err, "the input has no rows");
}

int sweep_rounds_prepare(sweep *s, error *err)
{
    const bench_arguments *args = s->args;
    uint64_t wanted = args->scale > 0 ? arguments_rows(args, args->workloads[0]).end : args->rows;
    sweep_variant pilot = {0};
    uint64_t rows = wanted;
    double seconds;

    /* A new cluster's first checkpoint is slow, and would mislead the choice of size. */
    if (sweep_table_empty(s, s->servers, err) < 0)
        return -1;
    if ((!wanted && sweep_size_choose(&rows, s, err) < 0) ||
        load_reference(&pilot, s, rows, err) < 0)
        return -1;

    /* Without the table, a first row of words looks like a header. */
    if (wanted && s->sample.rows == wanted + 1 && load_reference(&pilot, s, wanted - 1, err) < 0)
        return -1;
    if (sweep_replay_prepare(s, (size_t)pilot.connections, err) < 0)
        return -1;

    /* The first load into a server touches its buffers and makes its WAL files. */
    for (size_t i = 0; i < s->server_count; i++) {
        pilot.server = &s->servers[i];
        if ((i > 0 && sweep_load(&seconds, s, &pilot, err) < 0) ||
            sweep_table_empty(s, pilot.server, err) < 0)
            return -1;
    }
    return 0;
}

/* The check of the load has already set the rows' hint bits. */
static int scan(double *seconds, sweep *s, sweep_variant *v, error *err)
{
    double started = clock_now();
    uint64_t rows;

    if (sweep_table_count(&rows, NULL, s, v->server, err) < 0)
        return -1;
    *seconds = clock_now() - started;
    v->rows = rows;
    v->bytes = s->sample.bytes;
    return 0;
}

static const struct {
    int (*run)(double *seconds, sweep *s, sweep_variant *v, error *err);
    bool stores;
} kinds[] = {
    [SWEEP_LOAD] = {sweep_load, true},
    [SWEEP_INSERT] = {sweep_replay_inserts, true},
    [SWEEP_MULTI_INSERT] = {sweep_replay_inserts, true},
    [SWEEP_PRE_ENCODED] = {sweep_replay_encoded, true},
    [SWEEP_ENCODE] = {sweep_load, false},
    [SWEEP_SCAN] = {scan, false},
    [SWEEP_DISK_WRITE] = {sweep_disk_write, false},
    [SWEEP_DISK_READ] = {sweep_disk_read, false},
};

static int check(sweep *s, sweep_variant *v, error *err)
{
    const sweep_script *script = v->kind == SWEEP_INSERT         ? &s->single
                                 : v->kind == SWEEP_MULTI_INSERT ? &s->multi
                                                                 : NULL;
    uint64_t wanted = script ? script->rows : s->sample.rows, rows = v->rows;
    int64_t right = script ? script->checksum : s->sample.checksum, checksum = right;

    if (v->kind == SWEEP_DISK_WRITE || v->kind == SWEEP_DISK_READ)
        return 0;
    if (kinds[v->kind].stores &&
        sweep_table_count(&rows, v->runs ? NULL : &checksum, s, v->server, err) < 0)
        return -1;
    if (rows == wanted && v->rows == wanted && checksum == right)
        return 0;
    error_set(err, "the run with %s %s gave the wrong rows", v->dimension, v->value);
    return error_detail(err,
                        "it counted %" PRIu64 " and left %" PRIu64 " with checksum %" PRId64
                        ", in place of %" PRIu64 " with checksum %" PRId64,
                        v->rows, rows, checksum, wanted, right);
}

static int measure(sweep *s, sweep_variant *v, error *err)
{
    double seconds;

    if (kinds[v->kind].run(&seconds, s, v, err) < 0) {
        if (!v->may_be_refused || err->kind != ERROR_FAILED)
            return -1;
        v->skipped = arena_text(&s->pool, err->message);
        return 0;
    }
    if (check(s, v, err) < 0)
        return -1;
    v->seconds[v->runs++] = seconds;
    return 0;
}

static const sweep_variant *leader_of(const sweep *s, const sweep_variant *v)
{
    return v->kind == SWEEP_SCAN ? s->variants : v->kind == SWEEP_DISK_READ ? v - 1 : NULL;
}

/* Every table is empty and logged before and after. */
static int take_turn(sweep *s, sweep_variant *v, error *err)
{
    sweep_server *server = v->server;

    if (v->skipped || leader_of(s, v))
        return 0;
    if ((v->is_unlogged && pg_execute(server->conn, server->to_unlogged, err) < 0) ||
        measure(s, v, err) < 0)
        return -1;
    for (size_t i = 0; i < s->variant_count; i++)
        if (leader_of(s, &s->variants[i]) == v && measure(s, &s->variants[i], err) < 0)
            return -1;
    if (kinds[v->kind].stores && sweep_table_empty(s, server, err) < 0)
        return -1;
    return v->is_unlogged ? pg_execute(server->conn, server->to_logged, err) : 0;
}

/* The order is random, so that no variant always pays for the same other. */
static int run_round(sweep *s, sweep_variant *variants, size_t count, size_t round, error *err)
{
    rng dice = rng_for(s->args->seed, round);
    size_t order[SWEEP_MAX_VARIANTS] = {0};

    /* The budget may cut the first round short, and then the baseline matters most. */
    for (size_t i = 1; i < count; i++) {
        size_t other = (size_t)rng_between(&dice, round == 0, i);

        order[i] = order[other];
        order[other] = i;
    }
    for (size_t i = 0; i < count; i++)
        if (take_turn(s, &variants[order[i]], err) < 0)
            return -1;
    return 0;
}

int sweep_rounds_run(sweep *s, error *err)
{
    size_t most = (size_t)s->args->rounds;
    double last = 0;

    for (; s->rounds < most; s->rounds++) {
        double started = clock_now();
        double confirming = 2 * (SWEEP_FEWEST_ROUNDS + 1) * last / (double)s->variant_count;

        if (s->rounds >= SWEEP_FEWEST_ROUNDS && time_left(s) < last + confirming)
            break;
        fprintf(stderr, "round %zu of at most %zu, with %" PRIu64 " rows\n", s->rounds + 1, most,
                s->sample.rows);
        if (run_round(s, s->variants, s->variant_count, s->rounds, err) < 0)
            return -1;
        last = clock_now() - started;
    }
    return 0;
}

int sweep_rounds_confirm(sweep *s, error *err)
{
    fputs("confirming the flags that won\n", stderr);
    for (size_t round = 0; round < s->rounds; round++)
        if (take_turn(s, &s->trial[round % 2], err) < 0 ||
            take_turn(s, &s->trial[1 - round % 2], err) < 0)
            return -1;
    return 0;
}
