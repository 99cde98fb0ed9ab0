/*
 * pg_restore's selection flags, on a plain dump. Each step passes through three stages:
 *
 * 1. It is judged, once, when it is read.
 * 2. It waits in a line, behind any earlier step whose verdict depends on statements still to come.
 *    The line moves on when rows, another database or the end arrive, so it holds no data.
 * 3. It is given out, after whatever it needs: its BEGIN, its role, its table's triggers disabled.
 */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "formats/base/bytes.h"
#include "formats/dump/select/edit.h"
#include "formats/dump/select/emit.h"
#include "formats/dump/select/rules.h"
#include "formats/dump/sources.h"

typedef struct waiting {
    step step;
    select_verdict verdict;
    bool follows_gap; /* something before it was left out without joining the line */
    struct waiting *next;
} waiting;

typedef struct selection {
    dump base;
    dump *inner;
    sql_context context;
    selector rules;

    /* The last in line may borrow its strings from the inner dump, but only once the line moves. */
    waiting *first, *last;
    bool is_moving, has_gap;
    arena line_memory;

    emitter emitter;

    /* A failure waits until the emitter has finished. */
    bool has_failed;
    error failure;
} selection;

static int leave_line(selection *sel, error *err)
{
    waiting *next = sel->first;

    sel->first = next->next;
    sel->emitter.has_left_out |= next->follows_gap;
    if (next->step.kind == STEP_END && selector_finish(&sel->rules, err))
        return -1;
    if (verdict_settle(&next->verdict)) {
        emitter_put(&sel->emitter, &next->step, next->verdict.disables_triggers);
    } else {
        sel->emitter.has_left_out = true;
        step_close_data(&next->step);
    }
    return 0;
}

static void refuse(selection *sel, step *st, const char *reason)
{
    const char *text = arena_printf(&sel->line_memory, "statement left out: %s", reason);

    step_close_data(st);
    *st = (step){.kind = STEP_REFUSED, .text = text, .length = strlen(text), .line = st->line};
}

/* Whether the line must move now. A verdict that is still open then is taken for a no. */
static bool ends_wait(const selection *sel, const waiting *newest)
{
    const step *st = &newest->step;

    if (st->kind == STEP_END || st->kind == STEP_CONNECT || st->kind == STEP_DATA_IS_NEEDED ||
        step_has_rows(st, &sel->context) || step_is(st, STATEMENT_LARGE_OBJECT))
        return true;
    return sel->first == newest && !verdict_is_open(&newest->verdict);
}

static void join_line(selection *sel, step *st, select_verdict judged)
{
    waiting *newest = arena_alloc(&sel->line_memory, 1, sizeof *newest);

    if (!newest) {
        step_close_data(st);
        return;
    }
    *newest = (waiting){*st, judged, sel->has_gap, NULL};
    sel->has_gap = false;
    *(sel->first ? &sel->last->next : &sel->first) = newest;
    sel->last = newest;
    sel->is_moving = ends_wait(sel, newest);
    if (!sel->is_moving)
        step_detach(&newest->step, &sel->line_memory);
}

static void follow_inner(selection *sel)
{
    const char *compression = sel->base.info.compression;

    /* Whoever opened the file knows of a compression that the inner dump never saw. */
    sel->base.info = sel->inner->info;
    if (compression)
        sel->base.info.compression = compression;
}

static void follow_settings(selection *sel, const step *st)
{
    const char *value = st->about.value;

    if (step_sets(st, "standard_conforming_strings")) {
        sel->context.backslash_escapes =
            value && (strcasecmp(value, "off") == 0 || strcasecmp(value, "false") == 0);
    } else if (step_sets(st, "client_encoding")) {
        const charset *set = value ? charset_find(value) : NULL;

        sel->context.leads = set ? set->leads : LEADS_NONE;
    }
}

static int read_step(selection *sel, error *err)
{
    select_verdict judged;
    step st;

    if (!sel->first)
        arena_free(&sel->line_memory);
    sel->is_moving = false;

    int status = dump_next(&st, sel->inner, err);
    follow_inner(sel);
    if (status)
        return -1;
    follow_settings(sel, &st);
    if (selector_decide(&judged, &sel->rules, &st, err)) {
        step_close_data(&st);
        return -1;
    }
    if (judged.refusal)
        refuse(sel, &st, judged.refusal);

    /* Large objects are made amid the definitions, so unwanted ones must not move the line. */
    if (judged.is_wanted || step_has_rows(&st, &sel->context))
        join_line(sel, &st, judged);
    else
        sel->has_gap = true;
    return 0;
}

static int selection_next(step *out, dump *d, error *err)
{
    selection *sel = (selection *)d;

    while (!emitter_take(out, &sel->emitter)) {
        if (sel->has_failed) {
            *err = sel->failure;
            return -1;
        }
        if (sel->first && sel->is_moving ? leave_line(sel, &sel->failure)
                                         : read_step(sel, &sel->failure)) {
            sel->has_failed = true;
            emitter_finish(&sel->emitter);
        }
        if (arena_check(&sel->line_memory, err) || emitter_check(&sel->emitter, err))
            return -1;
    }
    return 0;
}

static void selection_close(dump *d)
{
    selection *sel = (selection *)d;

    emitter_free(&sel->emitter);
    for (waiting *next = sel->first; next; next = next->next)
        step_close_data(&next->step);
    sel->inner->close(sel->inner);
    selector_free(&sel->rules);
    arena_free(&sel->line_memory);
    free(sel);
}

static int check_options(const dump_options *opts, error *err)
{
    const struct {
        bool is_given;
        const char *flag, *hint;
    } needs_archive[] = {
        {opts->clean && opts->if_exists, "--clean (-c) with --if-exists",
         "make the dump with pg_dump --clean --if-exists"},
        {opts->clean, "--clean (-c)", "make the dump with pg_dump --clean"},
        {opts->if_exists, "--if-exists", "make the dump with pg_dump --clean --if-exists"},
        {opts->create, "--create (-C)",
         "make the dump with pg_dump --create, or create the database first"},
        {opts->use_list != NULL, "--use-list (-L)",
         "select by name, as with --table, or make an archive with pg_dump --format=custom"},
        {opts->use_set_session_authorization, "--use-set-session-authorization",
         "make the dump with pg_dump --use-set-session-authorization"},
    };

    for (size_t i = 0; i < COUNT_OF(needs_archive); i++) {
        if (needs_archive[i].is_given) {
            error_usage(err, "%s cannot be used with a plain dump", needs_archive[i].flag);
            return error_hint(err, "%s", needs_archive[i].hint);
        }
    }
    return 0;
}

static bool changes_anything(const dump_options *opts)
{
    return selects_by_name(opts) || opts->sections || opts->no_schema || opts->no_data ||
           opts->no_statistics || opts->no_owner || opts->no_privileges || opts->no_comments ||
           opts->no_security_labels || opts->no_policies || opts->no_publications ||
           opts->no_subscriptions || opts->no_tablespaces || opts->no_table_access_method ||
           opts->disable_triggers || opts->enable_row_security;
}

int script_select(dump **d, const dump_options *opts, error *err)
{
    dump *inner = *d;
    int status = check_options(opts, err);

    if (status == 0 && !changes_anything(opts))
        return 0;

    selection *sel = status ? NULL : calloc(1, sizeof *sel);
    *d = NULL;
    if (!sel) {
        inner->close(inner);
        return status ? -1 : error_no_memory(err);
    }
    sel->base = (dump){.info = inner->info, .next = selection_next, .close = selection_close};
    sel->inner = inner;
    sel->emitter = (emitter){.opts = opts, .info = &inner->info, .context = &sel->context};
    selector_start(&sel->rules, opts, &inner->info, &sel->context);
    *d = &sel->base;
    return 0;
}
