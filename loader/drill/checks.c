#include "loader/drill/checks.h"

#include <string.h>

#include "formats/base/clock.h"
#include "loader/drill/sha256.h"

/* Clocks differ by less than this. An archive's time has no zone, so it can be hours out. */
#define CLOCK_SKEW_SECONDS 300

typedef struct span_text {
    char text[40];
} span_text;

static span_text spell(double seconds)
{
    span_text out;
    long whole = (long)seconds;

    if (seconds < 120)
        snprintf(out.text, sizeof out.text, "%.3g s", seconds);
    else if (whole < 7200)
        snprintf(out.text, sizeof out.text, "%ld min %ld s", whole / 60, whole % 60);
    else
        snprintf(out.text, sizeof out.text, "%ld h %ld min", whole / 3600, whole / 60 % 60);
    return out;
}

void checks_add(run *r, result_check check, const char *detail_format, ...)
{
    buffer detail = {0};
    va_list args;

    va_start(args, detail_format);
    buffer_vprintf(&detail, detail_format, args);
    va_end(args);
    check.detail = buffer_text(&detail);
    result_add_check(run_lock(r), &check);
    run_unlock(r);
    buffer_free(&detail);
}

void checks_age(run *r, const source_dump *source)
{
    double limit = r->options->drill.rpo.seconds;
    double age = (double)(r->result.started - source->info.created);
    result_check check = {.kind = "rpo", .name = "the dump's age", .outcome = CHECK_FAILED};

    if (limit <= 0)
        return;
    if (!source->info.created) {
        checks_add(r, check,
                   "a plain dump has no date unless pg_dump had --verbose, and nor has a pipe");
    } else if (age < -CLOCK_SKEW_SECONDS) {
        checks_add(r, check,
                   "it is dated %s from now; if it was made in another time zone, set TZ to that",
                   spell(-age).text);
    } else {
        bool is_unsure = source->is_dated_by_file && age <= limit;

        check.outcome = age > limit ? CHECK_FAILED : is_unsure ? CHECK_WARNING : CHECK_PASSED;
        checks_add(r, check, "%s%s, %s the RPO of %s%s", spell(age > 0 ? age : 0).text,
                   source->is_dated_by_file ? " by the file's time" : "",
                   age > limit ? "over" : "within", spell(limit).text,
                   is_unsure ? ", but a copy resets that time; an archive has a date of its own, "
                               "and so has a plain dump made with --verbose"
                             : "");
    }
}

void checks_data_loss(run *r)
{
    const result_drill *d = &r->result.drill;
    double age = (double)(r->result.started - result_recovery_point(d));
    result_check check = {.kind = "rpo", .name = "the recovered data's age"};

    if (d->rpo <= 0)
        return;
    check.outcome = age > d->rpo ? CHECK_FAILED : CHECK_PASSED;
    checks_add(r, check, "%s since %s, %s the RPO of %s", spell(age > 0 ? age : 0).text,
               d->physical.last_transaction ? "the last replayed transaction" : "the backup began",
               age > d->rpo ? "over" : "within", spell(d->rpo).text);
}

void checks_recovery_time(run *r)
{
    const result_drill *d = &r->result.drill;
    double seconds = result_outage_seconds(&r->result);
    bool is_over = d->rto > 0 && seconds > d->rto;
    bool warns = !is_over && d->rto_warn > 0 && seconds > d->rto_warn;
    bool is_of_warning = warns || d->rto <= 0;
    result_check check = {.kind = "rto", .name = "recovery time"};

    if (d->rto <= 0 && d->rto_warn <= 0)
        return;
    check.outcome = is_over ? CHECK_FAILED : warns ? CHECK_WARNING : CHECK_PASSED;
    checks_add(r, check, "%s%s, %s the %s of %s", spell(seconds).text,
               seconds < d->recovery_seconds ? " until the database was ready" : "",
               is_over || warns ? "over" : "within", is_of_warning ? "warning level" : "RTO",
               spell(is_of_warning ? d->rto_warn : d->rto).text);
}

int checks_digest(bool *matches, run *r, const source_dump *source, error *err)
{
    const char *expected = r->options->drill.sha256;
    result_check check = {.kind = "sha256", .name = "the dump's SHA-256"};
    double started = clock_now();
    file_hash sum;

    if (sha256_path(&sum, source->path, r, err))
        return -1;

    result *res = run_lock(r);
    res->drill.dump.sha256 = arena_text(&res->memory, sum.hex);
    run_unlock(r);
    *matches = !expected || strcmp(expected, sum.hex) == 0;
    check.seconds = clock_now() - started;
    check.outcome = *matches ? CHECK_PASSED : CHECK_FAILED;
    if (*matches)
        checks_add(r, check, "%s%s", sum.hex, expected ? ", as expected" : "");
    else
        checks_add(r, check, "it is %s, not %s; nothing was %s", sum.hex, expected,
                   r->result.is_drill ? "restored" : "compared");
    return 0;
}

static bool is_first_failure_of_its_kind(const result_check *checks, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (checks[i].outcome == CHECK_FAILED && strcmp(checks[i].kind, checks[index].kind) == 0)
            return false;
    return checks[index].outcome == CHECK_FAILED;
}

int checks_all(run *r, error *err)
{
    const result_drill *d = &r->result.drill;
    buffer kinds = {0};

    for (size_t i = 0; i < d->check_count; i++) {
        const result_check *check = &d->checks[i];

        if (check->outcome == CHECK_PASSED ||
            (check->outcome == CHECK_SKIPPED && r->result.is_drill))
            continue;
        error_set(err, "%s", check->detail);
        error_object(err, check->name);
        run_report(r, check->outcome == CHECK_FAILED ? "error" : "warning", err);
        if (is_first_failure_of_its_kind(d->checks, i))
            buffer_printf(&kinds, "%s%s", kinds.length ? ", " : "", check->kind);
    }
    error_set(err, "the %s failed: %s", r->result.is_drill ? "drill" : "verification",
              buffer_text(&kinds));
    buffer_free(&kinds);

    /* A check that there was no memory to record may have been a failure. */
    if (arena_check(&r->result.memory, err))
        return -1;
    r->failure_is_a_count = result_count_checks(&r->result, CHECK_FAILED) > 0;
    return r->failure_is_a_count ? -1 : 0;
}
