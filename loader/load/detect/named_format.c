#include "loader/load/detect/named_format.h"

#include <string.h>

#include "formats/base/bytes.h"
#include "formats/parquet/footer.h"
#include "formats/stream/foreign.h"
#include "formats/stream/spool.h"
#include "loader/load/detect/sample.h"
#include "loader/load/input/encoding.h"

static int take_format(file_format *file, row_format format, const load_options *given, error *err)
{
    const char *name = format == ROWS_PARQUET ? "Parquet" : "JSON Lines";
    const struct {
        const char *flag;
        bool is_given;
    } unfit[] = {
        {"delimiter", given->delimiter != NULL},
        {"quote", given->quote != NULL},
        {"escape", given->escape != NULL},
        {"escape-anywhere", given->escape_anywhere},
        {"trim", given->trim},
        {"pad-short-rows", given->pad_short_rows},
        {"no-header", given->no_header},
        {"skip", given->skip != 0},
        {"skip-footer", given->skip_footer != 0},
        {"decimal", given->decimal && *given->decimal == ','},
        {"json-column", given->json_column && format == ROWS_PARQUET},
    };

    for (size_t i = 0; i < COUNT_OF(unfit); i++)
        if (unfit[i].is_given)
            return error_usage(err, "the input is %s, for which --%s has no meaning", name,
                               unfit[i].flag);
    if (given->nulls.count && !given->force_null.count)
        return error_usage(
            err, "the input is %s, whose strings --null takes for NULL only with --force-null",
            name);
    if (strcmp(file->charset->name, "UTF8") != 0 && strcmp(file->charset->name, "SQL_ASCII") != 0) {
        error_usage(err, "the input is %s, which is in UTF-8 and not in %s", name,
                    file->charset->name);
        return error_hint(err, "use --encoding UTF8");
    }
    file->dialect.format = format;
    file->dialect.quote = file->dialect.escape = '\0';
    file->dialect.doubts_quotes = false;
    return 0;
}

int named_format_detect_parquet(file_format *file, const input *from, const load_options *given,
                                error *err)
{
    sample s = {.in = file->stream};
    const buffer *start = &s.text.data;

    if (sample_take(&s, SAMPLE_GLANCE, err))
        return -1;

    bool is_parquet =
        foreign_is_parquet(start->data, start->length, given->delimiter ? given->delimiter : "");
    const char *suffix = strrchr(from->name, '.');
    if (!is_parquet && file->dialect.format != ROWS_PARQUET &&
        (start->length || !suffix || strcmp(suffix, ".parquet") != 0))
        return 0;
    if (!is_parquet)
        return foreign_refuse_binary(start->data, start->length, "", err)
                   ? -1
                   : error_set(err, "the input is %s",
                               start->length ? "not a Parquet file"
                                             : "empty, which no Parquet file is");
    if (given->format && file->dialect.format != ROWS_PARQUET)
        return error_set(err, "the input is a Parquet file, but --format is %s", given->format);
    if (take_format(file, ROWS_PARQUET, given, err))
        return -1;
    return from->can_seek && !file->compression ? 0 : stream_spool(&file->stream, from->name, err);
}

int named_format_detect_json(file_format *file, const input *from, const load_options *given,
                             error *err)
{
    bool is_json = file->dialect.format == ROWS_JSON_LINES;

    if (!is_json && decode_find_json_lines(&is_json, file->stream, from->name, given, err))
        return -1;
    return is_json ? take_format(file, ROWS_JSON_LINES, given, err) : 0;
}

const input *named_format_input(const stream *in, const input *from)
{
    return stream_spooled(in) ? stream_spooled(in) : from;
}
