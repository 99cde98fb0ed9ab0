#include "formats/dump/select/emit.h"

#include <string.h>

#include "formats/base/bytes.h"
#include "formats/dump/select/edit.h"

static void give(emitter *out, const step *st)
{
    out->ready[out->ready_count++] = *st;
}

/* A statement of our own, which stands at the line of the one that called for it. */
static step compose(emitter *out, const char *text, const step *cause)
{
    step made = {.kind = STEP_SQL, .text = text, .length = strlen(text), .line = cause->line};

    made.remark = cause->remark ? "\n" : NULL;
    statement_classify(&made.about, &out->scratch, text, made.length, out->context);
    return made;
}

static void give_text(emitter *out, const char *text, const step *cause)
{
    step made = compose(out, text, cause);

    give(out, &made);
}

static void postpone(postponed *slot, const step *st)
{
    arena_free(&slot->memory);
    slot->step = *st;
    step_detach(&slot->step, &slot->memory);
    slot->is_present = true;
}

static void give_copy(emitter *out, const postponed *slot)
{
    step copy = slot->step;

    step_detach(&copy, &out->scratch);
    give(out, &copy);
}

static void release(emitter *out, postponed *slot)
{
    if (slot->is_present)
        give_copy(out, slot);
    slot->is_present = false;
}

/*
 * pg_dump sets these two for the objects that follow. The target may well lack a tablespace or an
 * access method that no selected object uses. In other scripts a ROLLBACK may tie them to a place.
 */
static postponed *storage_slot(emitter *out, const step *st)
{
    if (step_sets(st, "default_tablespace"))
        return &out->tablespace;
    return step_sets(st, "default_table_access_method") ? &out->access_method : NULL;
}

static void give_storage(emitter *out, const step *st)
{
    const char *type = st->about.type;
    bool is_table =
        st->about.creates && (strcmp(type, "TABLE") == 0 || strcmp(type, "MATERIALIZED VIEW") == 0);
    bool may_make_table = is_table || (step_is(st, STATEMENT_OTHER) && !type[0]);

    if (may_make_table || step_is(st, STATEMENT_INDEX) || step_is(st, STATEMENT_KEY))
        release(out, &out->tablespace);
    if (may_make_table)
        release(out, &out->access_method);
}

static void become_self(emitter *out, const step *cause)
{
    if (out->is_authorized)
        give_text(out, "RESET SESSION AUTHORIZATION;", cause);
    out->is_authorized = out->is_authorization_given = false;
}

/*
 * pg_dump writes an owner as a string, and a grantor as a name. -O keeps the grantor, since a grant
 * by anyone else would be another grant.
 */
static bool needs_authorization(const emitter *out, const step *st)
{
    const statement *set = &out->authorization.step.about;

    return out->authorization.is_present &&
           (!out->opts->no_owner ||
            (step_is(st, STATEMENT_PRIVILEGE) && set->role_count && !set->roles[0].is_literal));
}

static void give_authorization(emitter *out, const step *st)
{
    if (!needs_authorization(out, st)) {
        become_self(out, st);
    } else if (!out->is_authorization_given) {
        give_copy(out, &out->authorization);
        out->is_authorized = out->is_authorization_given = true;
    }
}

static void change_authorization(emitter *out, const step *st)
{
    out->authorization.is_present = out->is_authorization_given = false;
    if (st->about.value) {
        postpone(&out->authorization, st);
    } else if (out->is_authorized) {
        release(out, &out->begin);
        give(out, st);
        out->is_authorized = false;
    }
}

/* Only a superuser may switch a foreign key's triggers. */
static void switch_triggers(emitter *out, const char *how, const step *cause)
{
    become_self(out, cause);
    give_text(out,
              arena_printf(&out->scratch, "ALTER TABLE %s %s TRIGGER ALL;", out->quiet_table, how),
              cause);
}

/* A run of INSERTs into one table shares one pair of statements. */
static void enable_triggers_before(emitter *out, const step *st)
{
    if (!out->quiet_table ||
        (step_has_rows(st, out->context) &&
         strcmp(out->quiet_table, step_table_text(st, &out->scratch, out->context)) == 0))
        return;
    switch_triggers(out, "ENABLE", st);
    out->quiet_table = NULL;
    arena_free(&out->quiet_memory);
}

static void disable_triggers_for(emitter *out, const step *st)
{
    if (out->quiet_table)
        return;
    out->quiet_table = step_table_text(st, &out->quiet_memory, out->context);
    switch_triggers(out, "DISABLE", st);
}

static void edit(emitter *out, step *st)
{
    const char *type = st->about.type;

    if (out->opts->no_owner && st->about.creates &&
        (strcmp(type, "SCHEMA") == 0 || strcmp(type, "DATABASE") == 0 ||
         strcmp(type, "TABLESPACE") == 0))
        step_cut_owner(st, &out->scratch, out->context);
    if (out->opts->no_tablespaces && st->about.tablespace)
        step_cut_tablespaces(st, &out->scratch, out->context);
    if (out->opts->enable_row_security && step_sets(st, "row_security")) {
        const char *remark = st->remark;

        *st = compose(out, "SET row_security = on;", st);
        st->remark = remark;
    }
}

static void give_statement(emitter *out, step *st, bool disables_triggers)
{
    release(out, &out->begin);
    if (disables_triggers)
        disable_triggers_for(out, st);
    if (!step_is(st, STATEMENT_SET) || step_sets(st, "role"))
        give_authorization(out, st);
    give_storage(out, st);
    edit(out, st);
    if (step_is(st, STATEMENT_BEGIN)) {
        postpone(&out->begin, st);
        out->has_left_out = false;
    } else {
        give(out, st);
    }
}

void emitter_put(emitter *out, step *st, bool disables_triggers)
{
    postponed *slot = storage_slot(out, st);

    enable_triggers_before(out, st);
    if (slot && out->info->is_generated) {
        postpone(slot, st);
    } else if (slot) {
        slot->is_present = false;
        give_statement(out, st, disables_triggers);
    } else if (step_sets(st, "session_authorization")) {
        change_authorization(out, st);
    } else if (step_is(st, STATEMENT_COMMIT) && out->begin.is_present && out->has_left_out) {
        /* A transaction goes with its contents, as that of the large objects does. */
        out->begin.is_present = false;
    } else if (st->kind == STEP_SQL || st->kind == STEP_COPY) {
        give_statement(out, st, disables_triggers);
    } else {
        release(out, &out->begin);
        give(out, st);
    }
    if (st->kind == STEP_CONNECT) {
        out->authorization.is_present = out->is_authorization_given = out->is_authorized = false;
        out->tablespace.is_present = out->access_method.is_present = false;
    }
}

void emitter_finish(emitter *out)
{
    enable_triggers_before(out,
                           &(step){.kind = STEP_END, .remark = out->opts->for_script ? "" : NULL});
}

bool emitter_take(step *st, emitter *out)
{
    if (out->ready_at < out->ready_count) {
        *st = out->ready[out->ready_at++];
        return true;
    }
    out->ready_at = out->ready_count = 0;
    arena_free(&out->scratch);
    return false;
}

int emitter_check(const emitter *out, error *err)
{
    const arena *all[] = {
        &out->scratch,           &out->begin.memory,         &out->authorization.memory,
        &out->tablespace.memory, &out->access_method.memory, &out->quiet_memory};

    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (arena_check(all[i], err))
            return -1;
    return 0;
}

void emitter_free(emitter *out)
{
    for (size_t i = out->ready_at; i < out->ready_count; i++)
        step_close_data(&out->ready[i]);
    arena_free(&out->tablespace.memory);
    arena_free(&out->access_method.memory);
    arena_free(&out->begin.memory);
    arena_free(&out->authorization.memory);
    arena_free(&out->quiet_memory);
    arena_free(&out->scratch);
}
