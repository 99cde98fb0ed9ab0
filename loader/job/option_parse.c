#include "loader/job/option_parse.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "formats/base/bytes.h"
#include "formats/sql/statement.h"
#include "formats/types/time_format.h"
#include "loader/copy/input_formats.h"
#include "loader/job/conninfo.h"

#define DIGITS "0123456789"
#define UNIT_NAMES "B, kB, MB, GB, KiB, MiB or GiB"
#define GIB ((uint64_t)1 << 30)
#define MOST_JOBS 1024

/* Counts reach SQL as bigint, and the report as signed integers. */
#define LARGEST_COUNT ((uint64_t)INT64_MAX)

static int wrong_value(const assignment *set, const char *expected, error *err)
{
    return error_usage(err, "--%s must be %s, not \"%s\"", set->name, expected, set->value);
}

static int too_large(const assignment *set, error *err)
{
    return error_usage(err, "--%s is too large: \"%s\"", set->name, set->value);
}

static int store_text(const assignment *set, const char *text)
{
    *(const char **)set->field = text;
    return 0;
}

static int add_to_list(const assignment *set, error *err)
{
    text_list_add(set->field, set->memory, set->value);
    return arena_check(set->memory, err);
}

int value_flag(const assignment *set, error *err)
{
    (void)err;
    *(bool *)set->field = true;
    return 0;
}

int value_text(const assignment *set, error *err)
{
    (void)err;
    return store_text(set, set->value);
}

int value_name(const assignment *set, error *err)
{
    if (!*set->value)
        return error_usage(err, "--%s cannot be empty", set->name);
    return store_text(set, set->value);
}

int value_single_name(const assignment *set, error *err)
{
    if (*(const char **)set->field)
        return error_usage(err, "--%s can be given only once", set->name);
    return value_name(set, err);
}

int value_output_file(const assignment *set, error *err)
{
    if (strcmp(set->value, "-") == 0)
        return error_usage(err, "--%s needs a file, not standard output", set->name);
    return value_single_name(set, err);
}

int value_character(const assignment *set, error *err)
{
    if (strlen(set->value) != 1)
        return wrong_value(set, "a single one-byte character", err);
    return store_text(set, set->value);
}

int value_quote(const assignment *set, error *err)
{
    if (strcmp(set->value, "none") == 0)
        return store_text(set, "");
    if (strlen(set->value) != 1)
        return wrong_value(set, "a single one-byte character, or none", err);
    return store_text(set, set->value);
}

/* A backslash that begins neither \t nor \xHH stands for itself. */
int value_delimiter(const assignment *set, error *err)
{
    char *text = arena_alloc(set->memory, strlen(set->value) + 1, 1);
    char *out = text;

    if (!text)
        return error_no_memory(err);
    if (strcmp(set->value, "tab") == 0)
        return store_text(set, "\t");
    for (const char *at = set->value; *at; out++) {
        if (strncmp(at, "\\t", 2) == 0) {
            *out = '\t';
            at += 2;
        } else if (strncmp(at, "\\x", 2) == 0 && strspn(at + 2, DIGITS "abcdefABCDEF") >= 2) {
            *out = (char)strtoul((char[]){at[2], at[3], '\0'}, NULL, 16);
            at += 4;
        } else {
            *out = *at++;
        }
    }
    *out = '\0';
    if (out == text || strlen(text) != (size_t)(out - text))
        return wrong_value(set, "one or more characters, and no NUL", err);
    return store_text(set, text);
}

int value_format(const assignment *set, error *err)
{
    row_format format;

    if (strcmp(set->value, "tsv") == 0)
        return error_usage(err, "--format has no \"tsv\"; use --delimiter tab");
    if (!input_format_find(&format, set->value))
        return wrong_value(set, "csv, text, jsonl or parquet", err);
    return store_text(set, set->value);
}

int value_wire(const assignment *set, error *err)
{
    static const char *const names[] = {
        [WIRE_AUTO] = "auto", [WIRE_BINARY] = "binary", [WIRE_TEXT] = "text"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(set->value, names[i]) == 0) {
            *(wire_choice *)set->field = (wire_choice)i;
            return 0;
        }
    }
    return wrong_value(set, "auto, binary or text", err);
}

int value_pool_mode(const assignment *set, error *err)
{
    if (strcmp(set->value, "session") != 0 && strcmp(set->value, "transaction") != 0)
        return wrong_value(set, "transaction or session", err);
    *(bool *)set->field = strcmp(set->value, "session") == 0;
    return 0;
}

int value_dbname(const assignment *set, error *err)
{
    return conninfo_check(set->value, err) < 0 ? -1 : store_text(set, set->value);
}

int value_host(const assignment *set, error *err)
{
    if (conninfo_is_misplaced(set->value))
        return error_usage(err, "a connection string goes after --dbname, not --host");
    return store_text(set, set->value);
}

int value_port(const assignment *set, error *err)
{
    if (!conninfo_is_port_list(set->value))
        return wrong_value(set, "a number from 1 to 65535", err);
    return store_text(set, set->value);
}

/* Reads the digits that the value starts with, and returns what follows. NULL on overflow. */
static const char *read_digits(uint64_t *number, const char *text)
{
    for (*number = 0; *text >= '0' && *text <= '9'; text++) {
        uint64_t digit = (uint64_t)(*text - '0');

        if (*number > (LARGEST_COUNT - digit) / 10)
            return NULL;
        *number = *number * 10 + digit;
    }
    return text;
}

static int read_count(uint64_t *number, const assignment *set, error *err)
{
    if (!*set->value || set->value[strspn(set->value, DIGITS)])
        return wrong_value(set, "a whole number", err);
    return read_digits(number, set->value) ? 0 : too_large(set, err);
}

int value_count(const assignment *set, error *err)
{
    uint64_t number = 0;

    if (read_count(&number, set, err) < 0)
        return -1;
    *(uint64_t *)set->field = number;
    return 0;
}

int value_positive(const assignment *set, error *err)
{
    if (!set->value[strspn(set->value, "0")])
        return error_usage(err, "--%s must be more than zero", set->name);
    return value_count(set, err);
}

int value_shard(const assignment *set, error *err)
{
    shard_option shard = {0};
    const char *slash = read_digits(&shard.index, set->value);
    const char *end =
        slash && slash > set->value && *slash == '/' ? read_digits(&shard.count, slash + 1) : NULL;

    if (!end || *end || shard.index >= shard.count)
        return wrong_value(set, "I/N, with I from 0 to N-1", err);
    *(shard_option *)set->field = shard;
    return 0;
}

/* Whether the text is a percentage of at most 100, with at most four decimals. */
static bool read_per_million(uint64_t *out, const char *text)
{
    uint64_t place = MILLION / 100;
    const char *rest = read_digits(out, text);

    if (!rest || rest == text || *out > 100)
        return false;
    *out *= place;
    if (rest[0] == '.' && strspn(rest + 1, DIGITS))
        for (rest++; *rest >= '0' && *rest <= '9' && place > 1; rest++)
            *out += (uint64_t)(*rest - '0') * (place /= 10);
    return strcmp(rest, "%") == 0 && *out <= MILLION;
}

int value_reject_limit(const assignment *set, error *err)
{
    reject_limit limit = {.text = set->value};

    if (strchr(set->value, '%')) {
        if (!read_per_million(&limit.per_million.count, set->value))
            return wrong_value(set, "a percentage from 0% to 100%, with up to four decimals", err);
        limit.per_million.is_given = true;
    } else {
        if (read_count(&limit.rows.count, set, err) < 0)
            return -1;
        limit.rows.is_given = true;
    }
    *(reject_limit *)set->field = limit;
    return 0;
}

int value_percent(const assignment *set, error *err)
{
    limit_option *percent = set->field;
    uint64_t number;
    const char *rest = read_digits(&number, set->value);

    if (percent->is_given)
        return error_usage(err, "--%s can be given only once", set->name);
    if (!rest || rest == set->value || (*rest && strcmp(rest, "%") != 0) || number > 100)
        return wrong_value(set, "a whole number from 0 to 100", err);
    *percent = (limit_option){number, true};
    return 0;
}

/* strtod() isn't used, since it follows the calling program's locale. */
int value_duration(const assignment *set, error *err)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1},     {"ms", 0.001}, {"s", 1},    {"m", 60},
                 {"min", 60}, {"h", 3600},   {"d", 86400}};
    uint64_t whole;
    const char *rest = read_digits(&whole, set->value);
    double number = (double)whole;

    if (!rest || whole > UINT32_MAX)
        return too_large(set, err);
    if (rest > set->value && rest[0] == '.' && strspn(rest + 1, DIGITS)) {
        double place = 1;

        for (rest++; *rest >= '0' && *rest <= '9'; rest++)
            number += (*rest - '0') * (place /= 10);
    }
    for (size_t i = 0; rest > set->value && i < COUNT_OF(units); i++) {
        if (strcmp(rest, units[i].name) == 0) {
            *(duration *)set->field = (duration){number * units[i].seconds, true};
            return 0;
        }
    }
    return wrong_value(set, "a time such as 500ms, 90s, 30m, 24h or 7d", err);
}

int value_time_limit(const assignment *set, error *err)
{
    duration limit = {0};
    assignment trial = *set;

    trial.field = &limit;
    if (value_duration(&trial, err))
        return -1;
    if (limit.seconds <= 0)
        return wrong_value(set, "more than zero", err);
    *(duration *)set->field = limit;
    return 0;
}

int value_jobs(const assignment *set, error *err)
{
    uint64_t number = 0;

    if (read_count(&number, set, err) < 0)
        return -1;
    if (number < 1 || number > MOST_JOBS)
        return error_usage(err, "--%s must be from 1 to %d, not %" PRIu64, set->name, MOST_JOBS,
                           number);
    *(uint64_t *)set->field = number;
    return 0;
}

/* The bytes in a unit, or 0 for a word that isn't one. */
static uint64_t unit_size(const char *word)
{
    static const struct {
        const char *name;
        uint64_t size;
    } units[] = {{"B", 1},         {"kB", 1000},     {"MB", 1000000}, {"GB", 1000000000},
                 {"KiB", 1 << 10}, {"MiB", 1 << 20}, {"GiB", GIB}};

    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcasecmp(word, units[i].name) == 0)
            return units[i].size;
    }
    return 0;
}

/* A bare number becomes rows, and one with a unit becomes bytes. */
static int read_amount(amount *out, const assignment *set, const char *expected, error *err)
{
    uint64_t number;
    const char *rest = read_digits(&number, set->value);

    if (!rest)
        return too_large(set, err);

    uint64_t unit = *rest ? unit_size(rest + (*rest == ' ')) : 1;
    if (rest == set->value || unit == 0)
        return wrong_value(set, expected, err);
    if (number == 0)
        return error_usage(err, "--%s must be more than zero", set->name);
    if (number > LARGEST_COUNT / unit)
        return too_large(set, err);
    *out = *rest ? (amount){.bytes = number * unit} : (amount){.rows = number};
    return 0;
}

int value_record_size(const assignment *set, error *err)
{
    amount size = {0};

    if (read_amount(&size, set, "a whole number of " UNIT_NAMES, err) < 0)
        return -1;

    uint64_t bytes = size.bytes ? size.bytes : size.rows;
    if (bytes > GIB)
        return wrong_value(set, "at most 1GiB, which is the server's own limit", err);
    *(uint64_t *)set->field = bytes < SERVER_RECORD_LIMIT ? bytes : SERVER_RECORD_LIMIT;
    return 0;
}

int value_memory(const assignment *set, error *err)
{
    amount size = {0};

    if (read_amount(&size, set, "a whole number of " UNIT_NAMES, err) < 0)
        return -1;
    if (size.bytes < 1000000)
        return wrong_value(set, "at least 1MB, with its unit", err);
    *(uint64_t *)set->field = size.bytes;
    return 0;
}

int value_batch_size(const assignment *set, error *err)
{
    amount size = {0};

    if (read_amount(&size, set, "a whole number of rows, or of " UNIT_NAMES, err) < 0)
        return -1;
    if (size.bytes > GIB)
        return wrong_value(set, "at most 1GiB", err);
    *(amount *)set->field = size;
    return 0;
}

int value_commit_size(const assignment *set, error *err)
{
    if (strcmp(set->value, "all") != 0)
        return read_amount(set->field, set, "all, or a whole number of rows or of " UNIT_NAMES,
                           err);
    *(amount *)set->field = (amount){.all = true};
    return 0;
}

int value_setting(const assignment *set, error *err)
{
    /* The value isn't shown, since a setting can hold a secret. */
    if (*set->value == '=' || !strchr(set->value, '='))
        return error_usage(err, "--%s must have the form NAME=VALUE", set->name);
    return add_to_list(set, err);
}

int value_names(const assignment *set, error *err)
{
    if (!*set->value)
        return error_usage(err, "--%s cannot be empty", set->name);
    return add_to_list(set, err);
}

int value_texts(const assignment *set, error *err)
{
    return add_to_list(set, err);
}

int value_column_pair(const assignment *set, error *err)
{
    const char *equals = strrchr(set->value, '=');

    if (!equals || !equals[1])
        return wrong_value(set, "FROM=TO", err);
    return add_to_list(set, err);
}

int value_column_format(const assignment *set, error *err)
{
    const char *equals = strchr(set->value, '=');

    if (!equals || equals == set->value || !equals[1])
        return wrong_value(set, "COLUMN=FORMAT", err);
    if (time_format_parse(&(time_format){0}, equals + 1, err))
        return -1;
    return add_to_list(set, err);
}

static int add_for_column(const assignment *set, const char *form, error *err)
{
    const char *equals = strchr(set->value, '=');

    if (!equals || equals == set->value)
        return wrong_value(set, form, err);
    return add_to_list(set, err);
}

int value_column_text(const assignment *set, error *err)
{
    return add_for_column(set, "COLUMN=TEXT", err);
}

int value_column_sql(const assignment *set, error *err)
{
    return add_for_column(set, "COLUMN=SQL", err);
}

int value_role_pair(const assignment *set, error *err)
{
    const char *equals = strchr(set->value, '=');

    if (!equals || equals == set->value || !equals[1])
        return wrong_value(set, "OLD=NEW", err);
    return add_to_list(set, err);
}

int value_decimal(const assignment *set, error *err)
{
    if (strcmp(set->value, ".") != 0 && strcmp(set->value, ",") != 0)
        return wrong_value(set, "\".\" or \",\"", err);
    return store_text(set, set->value);
}

int value_date_order(const assignment *set, error *err)
{
    static const char *const names[] = {"dmy", "mdy", "ymd"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(set->value, names[i]) == 0)
            return store_text(set, names[i]);
    return wrong_value(set, "dmy, mdy or ymd", err);
}

int value_slice(const assignment *set, error *err)
{
    load_options *given = (void *)((char *)set->field - offsetof(load_options, replace_where));

    if (value_single_name(set, err))
        return -1;
    given->replace = true;
    return 0;
}

int value_conflict(const assignment *set, error *err)
{
    if (strcmp(set->value, "ignore") != 0 && strcmp(set->value, "update") != 0)
        return wrong_value(set, "ignore or update", err);
    return store_text(set, set->value);
}

int value_verify(const assignment *set, error *err)
{
    if (strcmp(set->value, "counts") != 0 && strcmp(set->value, "full") != 0)
        return wrong_value(set, "counts or full", err);
    *(verify_level *)set->field = strcmp(set->value, "full") == 0 ? VERIFY_FULL : VERIFY_COUNTS;
    return 0;
}

int value_single_verify(const assignment *set, error *err)
{
    if (*(verify_level *)set->field != VERIFY_NOT_GIVEN)
        return error_usage(err, "--%s can be given only once", set->name);
    return value_verify(set, err);
}

int value_sha256(const assignment *set, error *err)
{
    char lower[65] = "";

    if (strlen(set->value) != 64 || strspn(set->value, DIGITS "abcdefABCDEF") != 64)
        return wrong_value(set, "64 hexadecimal digits", err);
    for (size_t i = 0; i < 64; i++)
        lower[i] = (char)(set->value[i] | 0x20);

    const char *copy = arena_text(set->memory, lower);
    return arena_check(set->memory, err) ? -1 : store_text(set, copy);
}

int value_dump_format(const assignment *set, error *err)
{
    static const char *const names[] = {"custom", "directory", "tar", "plain"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (*set->value && strncasecmp(set->value, names[i], strlen(set->value)) == 0)
            return store_text(set, names[i]);
    return wrong_value(set, "custom, directory, tar or plain", err);
}

int value_section(const assignment *set, error *err)
{
    static const struct {
        const char *name;
        dump_section bit;
    } sections[] = {
        {"pre-data", SECTION_PRE_DATA}, {"data", SECTION_DATA}, {"post-data", SECTION_POST_DATA}};

    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (strcmp(set->value, sections[i].name) == 0) {
            *(unsigned *)set->field |= sections[i].bit;
            return 0;
        }
    }
    return wrong_value(set, "pre-data, data or post-data", err);
}

int value_restrict_key(const assignment *set, error *err)
{
    for (const char *at = set->value; *at; at++)
        if (!strchr(DIGITS, *at) && ((*at | 0x20) < 'a' || (*at | 0x20) > 'z'))
            return wrong_value(set, "letters and digits", err);
    return value_name(set, err);
}

int value_report(const assignment *set, error *err)
{
    if (!*set->value)
        return error_usage(err, "--%s cannot be empty", set->name);
    if (strcmp(set->value, "-") == 0 && text_list_has(set->field, "-"))
        return error_usage(err, "--%s names standard output twice", set->name);
    return add_to_list(set, err);
}

int value_input(const assignment *set, error *err)
{
    if (!*set->value)
        return error_usage(err, "a file name cannot be empty");
    if (conninfo_is_misplaced(set->value))
        return error_usage(err, "a connection string goes after --dbname, not among the files");
    if (strcmp(set->value, "-") == 0 && text_list_has(set->field, "-"))
        return error_usage(err, "standard input is given twice, but can be read only once");
    return add_to_list(set, err);
}
