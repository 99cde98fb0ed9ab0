#include "loader/copy/input_formats.h"

#include "formats/base/bytes.h"
#include "formats/json/json_lines.h"
#include "formats/parquet/record.h"
#include "formats/rows/delimited.h"

static const input_format *const formats[] = {
    [ROWS_CSV] = &csv_format,
    [ROWS_TEXT] = &copy_text_format,
    [ROWS_JSON_LINES] = &json_lines_format,
    [ROWS_PARQUET] = &parquet_format,
};

const input_format *input_format_of(const dialect *d)
{
    return formats[d->format];
}

bool input_format_find(row_format *out, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (strcmp(formats[i]->name, name) == 0) {
            *out = (row_format)i;
            return true;
        }
    }
    return false;
}
