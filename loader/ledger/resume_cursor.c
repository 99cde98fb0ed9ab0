#include "loader/ledger/resume_cursor.h"

#include <xxhash.h>

uint64_t cursor_hash(const void *data, size_t length, uint64_t seed)
{
    return XXH3_64bits_withSeed(data, length, seed);
}

ledger_range cursor_range(const batch *rows, uint64_t unit, uint64_t seed)
{
    return (ledger_range){
        .unit = unit,
        .first = rows->first_record,
        .count = rows->records,
        .hash = cursor_hash(rows->data.data, rows->data.length, seed),
    };
}

void cursor_start(resume_cursor *c, const ledger *lg, uint64_t unit, uint64_t seed,
                  uint64_t first_record)
{
    *c = (resume_cursor){.run = lg->run, .seed = seed, .record = first_record};
    c->next = ledger_find(&c->left, lg, unit);
}

static int fail_changed(const batch *found, uint64_t expected, error *err)
{
    if (found->records < expected)
        error_set(err, "the input has changed: it ends before rows that were committed");
    else
        error_set(err, "rows that were committed have changed, or are read with other flags");
    err->line = found->first_line;
    ledger_refuse(err);
    if (found->records == expected)
        error_detail(err,
                     "the change is within the %llu line%s from here; an earlier line that was "
                     "added or removed has the same effect",
                     (unsigned long long)found->lines, found->lines == 1 ? "" : "s");
    return -1;
}

static int pass_over(batch *scratch, resume_cursor *c, batch_cutter cut, void *context, error *err)
{
    const ledger_range *range = c->next;
    result_table *passed = range->is_ours ? &c->ours : &c->earlier;

    if (run_is_stopping(c->run))
        return error_stopped(err);
    if (cut(scratch, context, (cut_limit){.records = range->count}, err))
        return -1;
    if (range->first != c->record || scratch->records != range->count ||
        cursor_range(scratch, range->unit, c->seed).hash != range->hash)
        return fail_changed(scratch, range->count, err);
    passed->rows += range->count;
    passed->bytes += scratch->data.length;
    c->record += range->count;
    c->next++;
    c->left--;
    return 0;
}

int cursor_next(batch *out, resume_cursor *c, batch_cutter cut, void *context, cut_limit limit,
                error *err)
{
    while (c->left && c->next->first <= c->record)
        if (pass_over(out, c, cut, context, err))
            return -1;
    if (c->left && (!limit.records || limit.records > c->next->first - c->record))
        limit.records = c->next->first - c->record;
    if (cut(out, context, limit, err))
        return -1;
    c->record += out->records;
    return c->left && !out->records ? fail_changed(out, 1, err) : 0;
}
