/* The workload `rejects`: lineitem, and copies of it with bad rows of the kinds that real files
 * have. */
#include "bench/workloads/bad_rows.h"

#include <string.h>

#include "bench/workloads/lineitem.h"
#include "bench/workloads/random.h"
#include "bench/workloads/workload.h"
#include "formats/base/bytes.h"

enum {
    GOOD_PER_BAD = 1000
};

/* NULL text leaves the field out. None is the last field, which alone may hold a comma. */
static const struct {
    size_t field;
    const char *text;
} flaws[] = {
    {10, "1995-02-30"}, {4, "unknown"}, {7, NULL}, {14, "OVERNIGHT COURIER"}, {1, ""},
};

static void write_good(buffer *out, uint64_t seed, uint64_t index)
{
    lineitem_workload.write_row(out, seed, index);
}

void bad_rows_write_bad(buffer *out, uint64_t seed, uint64_t index)
{
    const char *text = flaws[index % COUNT_OF(flaws)].text;
    buffer good = {0};

    write_good(&good, ~seed, index);
    out->broken |= good.broken;
    if (!good.broken) {
        const char *line = buffer_text(&good), *start = line;

        for (size_t i = 0; i < flaws[index % COUNT_OF(flaws)].field; i++)
            start += strcspn(start, ",") + 1;
        buffer_append(out, line, (size_t)(start - line));
        buffer_puts(out, text ? text : "");
        buffer_puts(out, start + strcspn(start, ",") + !text);
    }
    buffer_free(&good);
}

/* One bad row falls somewhere in each thousand good ones, and even a short file has the first. */
void bad_rows_write_mixed(buffer *out, uint64_t seed, uint64_t index)
{
    uint64_t number = index / GOOD_PER_BAD;
    rng dice = rng_for(seed, number);

    if (index % GOOD_PER_BAD == (number ? rng_between(&dice, 0, GOOD_PER_BAD - 1) : 0))
        bad_rows_write_bad(out, seed, number);
    write_good(out, seed, index);
}

const workload rejects_workload = {
    .name = "rejects",
    .summary = "lineitem, loaded with --rejects from clean, flawed and wholly bad files",
    .kind = WORKLOAD_REJECTS,
    .schema = LINEITEM_SCHEMA("rejects"),
    .rows = 3000000,
    .write_row = write_good,
};
