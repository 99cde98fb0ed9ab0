/* Numbers for a page. None passes through printf's %f, whose decimal point is the locale's. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "loader/report/html/page.h"

static page_figure with_unit(page_figure number, const char *unit)
{
    page_figure figure;

    snprintf(figure.text, sizeof figure.text, "%.38s%.8s", number.text, unit);
    return figure;
}

page_figure page_count(uint64_t count)
{
    page_figure figure = {0};
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);

    for (int i = 0, at = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            figure.text[at++] = ',';
        figure.text[at++] = digits[i];
    }
    return figure;
}

page_figure page_decimal(double value, int places)
{
    double unit = pow(10, places), scaled = round(fabs(value) * unit);
    page_figure figure;

    if (!(scaled < 1e18))
        return (page_figure){"?"};

    /* The fraction has a 1 before it, which keeps its zeros and gives way to the point. */
    char fraction[24] = "";
    if (places > 0) {
        snprintf(fraction, sizeof fraction, "%" PRIu64, (uint64_t)(unit + fmod(scaled, unit)));
        fraction[0] = '.';
    }
    snprintf(figure.text, sizeof figure.text, "%s%.30s%.8s", value < 0 && scaled > 0 ? "-" : "",
             page_count((uint64_t)scaled / (uint64_t)unit).text, fraction);
    return figure;
}

page_figure page_percent(double share)
{
    if (share > 0 && share < 0.005)
        return (page_figure){"<1%"};
    return with_unit(page_decimal(share * 100, 0), "%");
}

static page_figure in_two_units(double count, const char *large, const char *small)
{
    uint64_t whole = (uint64_t)round(count);
    page_figure figure;

    if (whole % 60)
        snprintf(figure.text, sizeof figure.text, "%" PRIu64 " %s %d %s", whole / 60, large,
                 (int)(whole % 60), small);
    else
        snprintf(figure.text, sizeof figure.text, "%" PRIu64 " %s", whole / 60, large);
    return figure;
}

page_figure page_duration(double seconds)
{
    if (!(seconds >= 0 && seconds < 1e15))
        return (page_figure){"?"};
    if (seconds < 0.9995)
        return with_unit(page_decimal(seconds * 1000, seconds > 0 && seconds < 0.00995), " ms");
    if (seconds < 59.95) {
        int places = seconds == floor(seconds) ? 0 : seconds < 9.995 ? 2 : 1;

        return with_unit(page_decimal(seconds, places), " s");
    }
    if (seconds < 3599.5)
        return in_two_units(seconds, "min", "s");
    return in_two_units(seconds / 60, "h", "min");
}

page_figure page_size(uint64_t bytes)
{
    static const char *const units[] = {" B", " kB", " MB", " GB", " TB"};
    double value = (double)bytes;
    size_t unit = 0;

    for (; value >= 999.95 && unit + 1 < sizeof units / sizeof *units; unit++)
        value /= 1000;
    return with_unit(page_decimal(value, unit > 0), units[unit]);
}

page_figure page_time(int64_t unix_time)
{
    time_t when = (time_t)unix_time;
    page_figure figure;
    struct tm parts;

    if (!gmtime_r(&when, &parts) ||
        !strftime(figure.text, sizeof figure.text, "%Y-%m-%d %H:%M:%S UTC", &parts))
        return (page_figure){"?"};
    return figure;
}

page_figure page_date(int64_t unix_time)
{
    page_figure figure = page_time(unix_time);

    for (char *at = figure.text; *at; at++)
        if (*at == ' ')
            *at = '\0';
    return figure;
}
