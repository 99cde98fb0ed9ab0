#include "loader/cli/progress.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_TO_END "\033[K"
#define SECONDS_BETWEEN_LINES 5
#define LONGEST_ESTIMATE (1000 * 3600.0)

enum {
    DEFAULT_COLUMNS = 80,
    NARROWEST_BAR = 8,
    WIDEST_BAR = 40,
    GAP = 2,
    PART_SIZE = 48
};

/* In the order shown. */
enum {
    PART_PHASE,
    PART_BAR,
    PART_PERCENT,
    PART_ROWS,
    PART_BYTES,
    PART_RATE,
    PART_TIME,
    PART_COUNT
};

/* An empty part is left out. */
typedef struct line {
    char parts[PART_COUNT][PART_SIZE];
} line;

void progress_start(progress_view *view)
{
    const char *terminal = getenv("TERM");

    *view = (progress_view){.live = isatty(STDERR_FILENO) &&
                                    !(terminal && strcmp(terminal, "dumb") == 0)};
}

static void format_rows(char *out, uint64_t rows)
{
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, rows);
    size_t length = 0;

    for (int i = 0; i < count; i++) {
        if (i && (count - i) % 3 == 0)
            out[length++] = ',';
        out[length++] = digits[i];
    }
    snprintf(out + length, PART_SIZE - length, " rows");
}

static void format_time(char *out, double seconds, const char *suffix)
{
    unsigned whole = (unsigned)(seconds + 0.5);

    if (whole >= 3600)
        snprintf(out, PART_SIZE, "%u:%02u:%02u %s", whole / 3600, whole / 60 % 60, whole % 60,
                 suffix);
    else
        snprintf(out, PART_SIZE, "%u:%02u %s", whole / 60, whole % 60, suffix);
}

static void describe(line *out, const pghaul_progress *now)
{
    double megabytes = (double)now->bytes / 1e6;

    *out = (line){0};
    snprintf(out->parts[PART_PHASE], PART_SIZE, "%s", now->phase);
    if (now->fraction >= 0)
        snprintf(out->parts[PART_PERCENT], PART_SIZE, "%d%%", (int)(now->fraction * 100));
    format_rows(out->parts[PART_ROWS], now->rows);
    snprintf(out->parts[PART_BYTES], PART_SIZE, "%.1f MB", megabytes);
    snprintf(out->parts[PART_RATE], PART_SIZE, "%.1f MB/s",
             now->seconds > 0 ? megabytes / now->seconds : 0);
    if (now->seconds_left >= 0 && now->seconds_left < LONGEST_ESTIMATE)
        format_time(out->parts[PART_TIME], fmax(now->seconds_left, 1), "left");
    else
        format_time(out->parts[PART_TIME], now->seconds, "elapsed");
}

static void join(char *out, size_t size, const line *from)
{
    size_t length = 0;

    out[0] = '\0';
    for (int i = 0; i < PART_COUNT; i++) {
        if (from->parts[i][0])
            length += (size_t)snprintf(out + length, size - length, "%*s%s", length ? GAP : 0, "",
                                       from->parts[i]);
    }
}

static size_t width_of(const line *from)
{
    size_t width = 0;

    for (int i = 0; i < PART_COUNT; i++) {
        if (from->parts[i][0])
            width += (width ? GAP : 0) + strlen(from->parts[i]);
    }
    return width;
}

static void draw_bar(char *out, size_t inside, double fraction)
{
    size_t filled = (size_t)(fraction * (double)inside);

    out[0] = '[';
    for (size_t i = 0; i < inside; i++)
        out[1 + i] = i < filled ? '#' : '-';
    memcpy(out + 1 + inside, "]", 2);
}

/* Drops parts, the least useful first, and gives the bar what room is left. */
static void fit(line *parts, size_t columns, double fraction)
{
    static const int expendable[] = {PART_BYTES, PART_ROWS, PART_PHASE, PART_RATE};
    const size_t frame = GAP + 2;
    size_t reserved = fraction >= 0 ? frame + NARROWEST_BAR : 0;

    for (size_t i = 0; i < sizeof expendable / sizeof *expendable; i++) {
        if (width_of(parts) + reserved > columns)
            parts->parts[expendable[i]][0] = '\0';
    }
    if (reserved && width_of(parts) + reserved <= columns) {
        size_t room = columns - width_of(parts) - frame;

        draw_bar(parts->parts[PART_BAR], room < WIDEST_BAR ? room : WIDEST_BAR, fraction);
    }
}

/* Asked each time, to follow a resize. The last column is unused, as some terminals wrap on it. */
static size_t usable_columns(void)
{
    struct winsize size;
    bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;

    return (size_t)(known ? size.ws_col : DEFAULT_COLUMNS) - 1;
}

/* A cut falls between characters. */
static int fit_text(const char *text, size_t most)
{
    size_t length = strnlen(text, most);

    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    return (int)length;
}

/* The activity gets a steady share of the line, so that the bar doesn't move. */
static void draw(line *parts, const pghaul_progress *now, bool has_activity)
{
    char text[PART_COUNT * (PART_SIZE + GAP)];
    size_t columns = usable_columns();
    size_t kept = !has_activity ? 0 : columns / 2;

    fit(parts, columns - kept, now->fraction);
    join(text, sizeof text, parts);

    size_t room = strlen(text) + GAP < columns ? columns - strlen(text) - GAP : 0;
    int shown = fit_text(now->activity, room);
    fprintf(stderr, "\r%.*s%*s%.*s" ERASE_TO_END, (int)columns, text, shown ? GAP : 0, "", shown,
            now->activity);
}

void progress_show(progress_view *view, const pghaul_progress *now)
{
    char text[PART_COUNT * (PART_SIZE + GAP)];
    line parts;

    describe(&parts, now);
    if (view->live) {
        view->has_activity |= *now->activity != '\0';
        draw(&parts, now, view->has_activity);
        view->drawn = true;
    } else if (now->seconds - view->last_line >= SECONDS_BETWEEN_LINES) {
        join(text, sizeof text, &parts);
        fprintf(stderr, "pghaul: progress: %s%*s%s\n", text, *now->activity ? GAP : 0, "",
                now->activity);
        view->last_line = now->seconds;
    }
}

void progress_clear(progress_view *view)
{
    if (view->drawn)
        fputs("\r" ERASE_TO_END, stderr);
    view->drawn = false;
}
