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
#include "formats/dump/script_select_rules.h"
#include "formats/dump/script_select_text.h"
#include "formats/dump/sources.h"

typedef struct waiting {
    step step;
    verdict verdict;
    struct waiting *next;
} waiting;

/* A statement that is given out only if something comes that needs it. */
typedef struct postponed {
    step step;
    arena memory;
    bool is_present;
} postponed;

typedef struct selection {
    dump base;
    dump *inner;
    const dump_options *opts;
    sql_context context;
    selector rules;

    /* The last in line may borrow its strings from the inner dump, but only once the line moves. */
    waiting *first, *last;
    bool is_moving;
    arena line_memory;

    postponed begin;
    bool has_left_out; /* anything, since that BEGIN */

    postponed authorization; /* the SET SESSION AUTHORIZATION that the script is under */
    bool is_authorization_given;
    bool is_authorized; /* what has been given out is under one, this or an earlier */

    const char *quiet_table; /* its triggers are disabled; in `quiet_memory` */
    arena quiet_memory;

    /* At most: ENABLE TRIGGER, BEGIN, two changes of role, DISABLE TRIGGER, and the step itself. */
    step ready[8];
    size_t ready_count, ready_at;
    arena scratch; /* holds what they don't borrow */
} selection;

static bool is_setting(const step *st, const char *name)
{
    return st->kind == STEP_SQL && st->about.kind == STATEMENT_SET && st->about.object.name &&
           strcmp(st->about.object.name, name) == 0;
}

static bool is_statement(const step *st, statement_kind kind)
{
    return st->kind == STEP_SQL && st->about.kind == kind;
}

static void give(selection *sel, const step *st)
{
    sel->ready[sel->ready_count++] = *st;
}

/* A statement of our own, which stands at the line of the one that called for it. */
static step compose(selection *sel, const char *text, const step *cause)
{
    step made = {.kind = STEP_SQL, .text = text, .length = strlen(text), .line = cause->line};

    made.remark = cause->remark ? "\n" : NULL;
    statement_classify(&made.about, &sel->scratch, text, made.length, &sel->context);
    return made;
}

static void give_text(selection *sel, const char *text, const step *cause)
{
    step made = compose(sel, text, cause);

    give(sel, &made);
}

static void postpone(postponed *slot, const step *st)
{
    arena_free(&slot->memory);
    slot->step = *st;
    step_detach(&slot->step, &slot->memory);
    slot->is_present = true;
}

static void give_postponed(selection *sel, const postponed *slot)
{
    step copy = slot->step;

    step_detach(&copy, &sel->scratch);
    give(sel, &copy);
}

static void give_begin(selection *sel)
{
    if (sel->begin.is_present)
        give_postponed(sel, &sel->begin);
    sel->begin.is_present = false;
}

static void become_self(selection *sel, const step *cause)
{
    if (sel->is_authorized)
        give_text(sel, "RESET SESSION AUTHORIZATION;", cause);
    sel->is_authorized = sel->is_authorization_given = false;
}

/*
 * pg_dump writes an owner as a string, and a grantor as a name. -O keeps the grantor, since a grant
 * by anyone else would be another grant.
 */
static bool needs_authorization(const selection *sel, const step *st)
{
    const statement *set = &sel->authorization.step.about;

    return sel->authorization.is_present &&
           (!sel->opts->no_owner || (is_statement(st, STATEMENT_PRIVILEGE) && set->role_count &&
                                     !set->roles[0].is_literal));
}

static void give_authorization(selection *sel, const step *st)
{
    if (!needs_authorization(sel, st)) {
        become_self(sel, st);
    } else if (!sel->is_authorization_given) {
        give_postponed(sel, &sel->authorization);
        sel->is_authorized = sel->is_authorization_given = true;
    }
}

static void change_authorization(selection *sel, const step *st)
{
    sel->authorization.is_present = sel->is_authorization_given = false;
    if (st->about.value) {
        postpone(&sel->authorization, st);
    } else if (sel->is_authorized) {
        give_begin(sel);
        give(sel, st);
        sel->is_authorized = false;
    }
}

/* Only a superuser may switch a foreign key's triggers. */
static void switch_triggers(selection *sel, const char *how, const step *cause)
{
    become_self(sel, cause);
    give_text(sel,
              arena_printf(&sel->scratch, "ALTER TABLE %s %s TRIGGER ALL;", sel->quiet_table, how),
              cause);
}

/* A run of INSERTs into one table shares one pair of statements. */
static void enable_triggers_before(selection *sel, const step *st)
{
    if (!sel->quiet_table ||
        (step_has_rows(st, &sel->context) &&
         strcmp(sel->quiet_table, step_table_text(st, &sel->scratch, &sel->context)) == 0))
        return;
    switch_triggers(sel, "ENABLE", st);
    sel->quiet_table = NULL;
    arena_free(&sel->quiet_memory);
}

static void disable_triggers_for(selection *sel, const step *st)
{
    if (sel->quiet_table)
        return;
    sel->quiet_table = step_table_text(st, &sel->quiet_memory, &sel->context);
    switch_triggers(sel, "DISABLE", st);
}

static void edit(selection *sel, step *st)
{
    const char *type = st->about.type;

    if (sel->opts->no_owner && st->about.creates &&
        (strcmp(type, "SCHEMA") == 0 || strcmp(type, "DATABASE") == 0 ||
         strcmp(type, "TABLESPACE") == 0))
        step_cut_owner(st, &sel->scratch, &sel->context);
    if (sel->opts->no_tablespaces && st->about.tablespace)
        step_cut_tablespaces(st, &sel->scratch, &sel->context);
    if (sel->opts->enable_row_security && is_setting(st, "row_security")) {
        const char *remark = st->remark;

        *st = compose(sel, "SET row_security = on;", st);
        st->remark = remark;
    }
}

static void give_statement(selection *sel, step *st, const verdict *judged)
{
    give_begin(sel);
    if (judged->disables_triggers)
        disable_triggers_for(sel, st);
    if (!is_statement(st, STATEMENT_SET) || is_setting(st, "role"))
        give_authorization(sel, st);
    edit(sel, st);
    if (is_statement(st, STATEMENT_BEGIN)) {
        postpone(&sel->begin, st);
        sel->has_left_out = false;
    } else {
        give(sel, st);
    }
}

static void give_wanted(selection *sel, step *st, const verdict *judged)
{
    enable_triggers_before(sel, st);
    if (is_setting(st, "session_authorization")) {
        change_authorization(sel, st);
    } else if (is_statement(st, STATEMENT_COMMIT) && sel->begin.is_present && sel->has_left_out) {
        /* A transaction goes with its contents, as that of the large objects does. */
        sel->begin.is_present = false;
    } else if (st->kind == STEP_SQL || st->kind == STEP_COPY) {
        give_statement(sel, st, judged);
    } else {
        give_begin(sel);
        give(sel, st);
    }
    if (st->kind == STEP_CONNECT)
        sel->authorization.is_present = sel->is_authorization_given = sel->is_authorized = false;
}

static void close_data(step *st)
{
    if (st->kind == STEP_COPY && st->data)
        st->data->close(st->data);
    st->data = NULL;
}

static int leave_line(selection *sel, error *err)
{
    waiting *next = sel->first;

    sel->first = next->next;
    if (next->step.kind == STEP_END && selector_finish(&sel->rules, err))
        return -1;
    if (verdict_settle(&next->verdict)) {
        give_wanted(sel, &next->step, &next->verdict);
    } else {
        sel->has_left_out = true;
        close_data(&next->step);
    }
    return 0;
}

static void refuse(selection *sel, step *st, const char *reason)
{
    const char *text = arena_printf(&sel->line_memory, "statement left out: %s", reason);

    close_data(st);
    *st = (step){.kind = STEP_REFUSED, .text = text, .length = strlen(text), .line = st->line};
}

/* Whether the line must move now. A verdict that is still open then is taken for a no. */
static bool ends_wait(const selection *sel, const waiting *newest)
{
    const step *st = &newest->step;

    if (st->kind == STEP_END || st->kind == STEP_CONNECT || st->kind == STEP_DATA_IS_NEEDED ||
        step_has_rows(st, &sel->context) || is_statement(st, STATEMENT_LARGE_OBJECT))
        return true;
    return sel->first == newest && !verdict_is_open(&newest->verdict);
}

static void join_line(selection *sel, step *st, verdict judged)
{
    waiting *newest = arena_alloc(&sel->line_memory, 1, sizeof *newest);

    if (!newest) {
        close_data(st);
        return;
    }
    *newest = (waiting){*st, judged, NULL};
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

    if (is_setting(st, "standard_conforming_strings")) {
        sel->context.backslash_escapes =
            value && (strcasecmp(value, "off") == 0 || strcasecmp(value, "false") == 0);
    } else if (is_setting(st, "client_encoding")) {
        const charset *set = value ? charset_find(value) : NULL;

        sel->context.leads = set ? set->leads : LEADS_NONE;
    }
}

static int read_step(selection *sel, error *err)
{
    verdict judged;
    step st;

    if (!sel->first)
        arena_free(&sel->line_memory);
    sel->is_moving = false;

    int status = dump_next(&st, sel->inner, err);
    follow_inner(sel);
    if (status)
        return -1;
    follow_settings(sel, &st);
    if (selector_judge(&judged, &sel->rules, &st, err)) {
        close_data(&st);
        return -1;
    }
    if (judged.refusal)
        refuse(sel, &st, judged.refusal);

    /* Large objects are made amid the definitions, so unwanted ones must not move the line. */
    if (judged.is_wanted || step_has_rows(&st, &sel->context))
        join_line(sel, &st, judged);
    else
        sel->has_left_out = true;
    return 0;
}

static int check_memory(const selection *sel, error *err)
{
    const arena *all[] = {&sel->line_memory, &sel->scratch, &sel->begin.memory,
                          &sel->authorization.memory, &sel->quiet_memory};

    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (arena_check(all[i], err))
            return -1;
    return 0;
}

static int selection_next(step *out, dump *d, error *err)
{
    selection *sel = (selection *)d;

    while (sel->ready_at == sel->ready_count) {
        sel->ready_at = sel->ready_count = 0;
        arena_free(&sel->scratch);
        if ((sel->first && sel->is_moving ? leave_line(sel, err) : read_step(sel, err)) ||
            check_memory(sel, err))
            return -1;
    }
    *out = sel->ready[sel->ready_at++];
    return 0;
}

static void selection_close(dump *d)
{
    selection *sel = (selection *)d;

    for (size_t i = sel->ready_at; i < sel->ready_count; i++)
        close_data(&sel->ready[i]);
    for (waiting *next = sel->first; next; next = next->next)
        close_data(&next->step);
    sel->inner->close(sel->inner);
    selector_free(&sel->rules);
    arena_free(&sel->line_memory);
    arena_free(&sel->begin.memory);
    arena_free(&sel->authorization.memory);
    arena_free(&sel->quiet_memory);
    arena_free(&sel->scratch);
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
    sel->opts = opts;
    selector_start(&sel->rules, opts, &inner->info, &sel->context);
    *d = &sel->base;
    return 0;
}
