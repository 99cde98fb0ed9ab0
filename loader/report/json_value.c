#include "loader/report/json_value.h"

#include <math.h>
#include <time.h>

#include "loader/report/printable.h"

json_t *jsonv_text(const char *text)
{
    buffer valid = {0};

    if (!text)
        return json_null();
    printable_utf8(&valid, text);

    const char *repaired = buffer_text(&valid);
    json_t *string = valid.broken ? NULL : json_string(repaired);
    buffer_free(&valid);
    return string;
}

json_t *jsonv_known(double value)
{
    return value > 0 && isfinite(value) ? json_real(value) : json_null();
}

json_t *jsonv_known_count(uint64_t count)
{
    return count ? json_integer((json_int_t)count) : json_null();
}

json_t *jsonv_time(int64_t unix_time, const char *format)
{
    time_t when = (time_t)unix_time;
    struct tm parts;
    char text[32];

    if (!gmtime_r(&when, &parts) || !strftime(text, sizeof text, format, &parts))
        return json_null();
    return json_string(text);
}

static json_t *unless_failed(json_t *container, int status)
{
    if (status == 0)
        return container;
    json_decref(container);
    return NULL;
}

json_t *jsonv_append(json_t *array, json_t *item)
{
    return unless_failed(array, json_array_append_new(array, item));
}

json_t *jsonv_set(json_t *object, const char *key, json_t *value)
{
    json_t *name = jsonv_text(key);
    int status = json_object_set_new(object, json_string_value(name), value);

    json_decref(name);
    return unless_failed(object, status);
}

json_t *jsonv_merge(json_t *object, json_t *more)
{
    return unless_failed(object, json_object_update_new(object, more));
}

static int collect(const char *text, size_t length, void *out)
{
    buffer_append(out, text, length);
    return 0;
}

int jsonv_write(buffer *out, json_t *report, unsigned digits, error *err)
{
    /* Pure ASCII, because the report may go to a terminal and JSON lets C1 controls through. */
    const size_t flags = JSON_ENSURE_ASCII | JSON_PRESERVE_ORDER | JSON_REAL_PRECISION(digits);
    bool broken = !report || json_dump_callback(report, collect, out, flags) < 0;

    json_decref(report);
    return broken ? error_no_memory(err) : buffer_check(out, err);
}
