#include "loader/verify/finding.h"

#include <inttypes.h>
#include <string.h>

#include "loader/pg/sqlstate.h"
#include "loader/report/printable.h"
#include "loader/restore/plan/table_state.h"

#define LISTED_LIMIT 10

static void describe(buffer *out, subject about)
{
    const char *parts[] = {about.schema, about.table, about.name};
    const char *separator = "";

    if (about.type)
        buffer_printf(out, "%s ", about.type);
    for (size_t i = 0; i < 3; i++) {
        if (parts[i] && *parts[i]) {
            buffer_puts(out, separator);
            write_table_name(out, (sql_name){.name = parts[i]});
            separator = ".";
        }
    }
    if (about.text)
        buffer_printf(out, "%s%s", separator, about.text);
    if (about.db->name) {
        buffer_puts(out, " in database ");
        write_table_name(out, (sql_name){.name = about.db->name});
    }
}

void finding_remark(verify_finding *f, remark_kind kind, subject about, const char *format, ...)
{
    va_list args;

    if (kind == REMARK_DIFFERS && about.db->unfollowed)
        kind = REMARK_DOUBTFUL;
    if (f->counts[kind]++ >= LISTED_LIMIT)
        return;

    buffer *list = &f->lists[kind];
    if (list->length)
        buffer_puts(list, ", ");
    describe(list, about);
    buffer_puts(list, " (");
    va_start(args, format);
    buffer_vprintf(list, format, args);
    va_end(args);
    buffer_putc(list, ')');
}

void finding_saved_error(verify_finding *f, subject about, const saved_error *what)
{
    bool is_refused = strcmp(what->sqlstate, SQLSTATE_NO_PRIVILEGE) == 0 ||
                      sqlstate_in_class(what->sqlstate, SQLCLASS_UNSUPPORTED);

    finding_remark(f, is_refused ? REMARK_UNCHECKED : REMARK_DIFFERS, about,
                   "could not be read: %s", what->message);
}

static check_outcome compare(const verify_finding *f)
{
    if (f->counts[REMARK_DIFFERS])
        return CHECK_FAILED;
    if (f->counts[REMARK_DOUBTFUL])
        return CHECK_WARNING;
    if (f->counts[REMARK_UNCHECKED])
        return f->checked ? CHECK_WARNING : CHECK_SKIPPED;
    return CHECK_PASSED;
}

int finding_conclude(verify_finding *f, run *r, const char *kind, const char *name, buffer *summary,
                     error *err)
{
    static const char *const labels[] = {"wrong", "different, perhaps as the script meant",
                                         "not checked"};
    buffer detail = {0};

    for (size_t i = 0; i < REMARK_KIND_COUNT; i++) {
        if (!f->counts[i])
            continue;
        buffer_printf(summary, "; %" PRIu64 " %s: %s", f->counts[i], labels[i],
                      buffer_text(&f->lists[i]));
        if (f->counts[i] > LISTED_LIMIT)
            buffer_printf(summary, ", and %" PRIu64 " more", f->counts[i] - LISTED_LIMIT);
        summary->broken |= f->lists[i].broken;
    }
    printable_utf8(&detail, buffer_text(summary));

    result_check check = {.kind = kind,
                          .name = name,
                          .outcome = compare(f),
                          .detail = buffer_text(&detail),
                          .seconds = f->seconds};
    int status = buffer_check(summary, err) || buffer_check(&detail, err) ? -1 : 0;
    if (status == 0) {
        result_add_check(run_lock(r), &check);
        run_unlock(r);
    }
    buffer_free(&detail);
    buffer_clear(summary);
    return status;
}

void finding_free(verify_finding *f)
{
    for (size_t i = 0; i < REMARK_KIND_COUNT; i++)
        buffer_free(&f->lists[i]);
}
