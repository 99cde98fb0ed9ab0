#include "loader/load/dry_run_check.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats/rows/splitter.h"
#include "formats/stream/utf8.h"
#include "loader/copy/copy_writer.h"
#include "loader/load/rejects/precheck.h"
#include "loader/pg/quote.h"
#include "loader/pg/sqlstate.h"

enum {
    JSON_OID = 114,
    NUMERIC_OID = 1700,
    JSONB_OID = 3802,

    SHORT_VALUE = 256,
    MOST_PATTERNS = 64,

    /* Good answers, after which a pattern, or a whole column, is taken on trust. */
    PATTERN_TRUST = 500,
    COLUMN_TRUST = 5000,
};

/* Values that differ only in their digits. */
typedef struct pattern {
    uint64_t hash;
    unsigned good;
} pattern;

typedef struct column_record {
    pattern patterns[MOST_PATTERNS];
    size_t pattern_count;
    unsigned good;
    uint64_t trusted;
} column_record;

typedef struct dry_run_check {
    row_check check; /* first, so that a screen is a vet */
    bool is_raw;     /* the database has no character set */
    const table_info *table;

    /* Guards all that follows. */
    pthread_mutex_t lock;
    pg_conn *conn;
    buffer text, sql;
    column_record columns[];
} dry_run_check;

static uint64_t hash_pattern(const field *value, bool is_label)
{
    uint64_t hash = 0;

    for (uint32_t i = 0; i < value->length; i++) {
        unsigned char c = (unsigned char)value->text[i];

        hash = hash * 1099511628211U + (!is_label && c >= '0' && c <= '9' ? '0' : c);
    }
    return hash;
}

/* NULL where there is no room for another. */
static pattern *find_pattern(column_record *record, uint64_t hash)
{
    for (size_t i = 0; i < record->pattern_count; i++)
        if (record->patterns[i].hash == hash)
            return &record->patterns[i];
    if (record->pattern_count == MOST_PATTERNS)
        return NULL;
    record->patterns[record->pattern_count].hash = hash;
    return &record->patterns[record->pattern_count++];
}

/* A domain's CHECK may call a function, so whatever the cast does is rolled back. */
static int cast_value(bool *is_bad, dry_run_check *check, const field *value,
                      const column_info *column, const charset *from, error *err)
{
    buffer_clear(&check->text);
    charset_append_utf8(&check->text, from, value->text, value->length);
    buffer_clear(&check->sql);
    buffer_puts(&check->sql, "BEGIN; SELECT ");
    quote_literal(&check->sql, buffer_text(&check->text));
    buffer_printf(&check->sql, "::%s IS NULL; ROLLBACK", column->type_name);
    if (buffer_check(&check->text, err))
        return -1;
    if (pg_execute_buffer(check->conn, &check->sql, err) == 0)
        return 0;
    error_column(err, column->name);
    *is_bad = sqlstate_blames_row(err);
    return *is_bad ? pg_execute(check->conn, "ROLLBACK", err) : -1;
}

static int ask_server(bool *is_bad, dry_run_check *check, const field *value,
                      const column_info *column, const charset *from, error *err)
{
    column_record *record = &check->columns[column - check->table->columns];
    uint64_t hash = hash_pattern(value, column->is_enum);
    int status = 0;

    pthread_mutex_lock(&check->lock);
    pattern *like = find_pattern(record, hash);
    if (like && like->good && column->is_enum) {
        /* This very label has been asked about. */
    } else if (like ? like->good >= PATTERN_TRUST : record->good >= COLUMN_TRUST) {
        record->trusted++;
    } else if ((status = cast_value(is_bad, check, value, column, from, err)) == 0 && !*is_bad) {
        ++*(like ? &like->good : &record->good);
    }
    pthread_mutex_unlock(&check->lock);
    return status;
}

/* These have encoders that leave the checking to the server. */
static bool is_opaque(const column_info *column)
{
    return column->is_enum || column->type != column->base_type || column->base_type == JSON_OID ||
           column->base_type == JSONB_OID;
}

/* A time with no offset is as good in one zone as in another. */
static int try_encoder(bool *is_good, const copy_column *column, const field *value, error *err)
{
    type_context context = {.typmod = column->context.typmod, .zone_is_utc = true};
    char small[SHORT_VALUE + ENCODE_GROWTH];
    char *out = value->length <= SHORT_VALUE ? small : malloc(value->length + ENCODE_GROWTH);

    if (!out)
        return error_no_memory(err);
    *is_good = column->encode(out, value->text, value->length, &context) != ENCODE_DECLINED;
    if (out != small)
        free(out);
    return 0;
}

static bool is_utf8(const dry_run_check *check, const copy_plan *plan)
{
    return plan->charset ? strcmp(plan->charset->name, "UTF8") == 0 : !check->is_raw;
}

static int check_value(bool *is_bad, dry_run_check *check, const field *value,
                       const copy_column *column, const copy_plan *plan, error *err)
{
    const column_info *info = column->info;
    bool is_plain = ascii_length(value->text, value->length) == value->length;
    bool exceeds = precheck_value(value, info);
    bool is_good = false;

    if (!is_plain && is_utf8(check, plan) &&
        utf8_valid_length(value->text, value->length) < value->length) {
        *is_bad = true;
        error_set(err, "invalid byte sequence for encoding \"UTF8\"");
        sqlstate_set(err, SQLSTATE_BAD_ENCODING);
        return 0;
    }

    /* A cast would cut the string short, where COPY refuses it. */
    if (exceeds && info->base_type != NUMERIC_OID && (is_plain || is_utf8(check, plan))) {
        *is_bad = true;
        error_set(err, "value too long for type %s", info->type_name);
        return 0;
    }
    if (column->encode && !exceeds && !is_opaque(info) && try_encoder(&is_good, column, value, err))
        return -1;
    return is_good ? 0 : ask_server(is_bad, check, value, info, plan->charset, err);
}

static int check_row(bool *is_bad, row_check *self, const row *r, const input_file *from,
                     error *err)
{
    const copy_plan *plan = from->plan;

    for (size_t i = 0; i < plan->column_count; i++) {
        const copy_column *column = &plan->columns[i];
        const field *value = &r->fields[column->field];

        /* A trigger may fill the value in. */
        if (value->kind == FIELD_NULL && column->info->not_null && !plan->table->has_triggers) {
            *is_bad = true;
            error_set(err, "null value violates not-null constraint");
        } else if (value->kind == FIELD_VALUE &&
                   check_value(is_bad, (dry_run_check *)self, value, column, plan, err)) {
            return -1;
        }
        if (*is_bad) {
            error_column(err, column->info->name);
            break;
        }
    }
    return 0;
}

int dry_run_check_open(row_check **out, const table_info *table, pg_conn *conn, error *err)
{
    dry_run_check *check = calloc(1, sizeof *check + table->column_count * sizeof *check->columns);

    if (!check)
        return error_no_memory(err);
    check->check.check = check_row;
    check->table = table;
    check->conn = conn;
    check->is_raw = strcmp(pg_parameter(conn, "client_encoding"), "UTF8") != 0;
    pthread_mutex_init(&check->lock, NULL);
    *out = &check->check;
    return 0;
}

void dry_run_check_report(row_check *check, run *r)
{
    const dry_run_check *v = (dry_run_check *)check;

    for (size_t i = 0; i < v->table->column_count; i++)
        if (v->columns[i].trusted)
            run_note(r,
                     "column \"%s\": %" PRIu64 " values that only the server can judge "
                     "were not checked",
                     v->table->columns[i].name, v->columns[i].trusted);
}

void dry_run_check_close(row_check *check)
{
    dry_run_check *v = (dry_run_check *)check;

    if (!v)
        return;
    pthread_mutex_destroy(&v->lock);
    buffer_free(&v->text);
    buffer_free(&v->sql);
    free(v);
}
