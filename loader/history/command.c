#include "loader/history/command.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "formats/stream/input.h"
#include "formats/stream/stream.h"

#define READ_SIZE 65536
#define MOST_WARNINGS 10

/* A report of 100,000 tables is a tenth of this. */
#define LONGEST_LINE ((size_t)256 * 1000 * 1000)

typedef struct history_reader {
    history *into;
    run *run;
    stream *in;
    const char *file; /* as messages have it */
    buffer line;
    uint64_t number;
    const char *source; /* the only one that is wanted, or NULL */
    bool is_quiet;
} history_reader;

/* A line that is too long is cut, and so fails to parse. */
static int read_line(bool *found, history_reader *rd, error *err)
{
    buffer_clear(&rd->line);
    *found = false;
    for (const char *end = NULL; !end;) {
        const char *data;
        size_t got;

        if (run_is_stopping(rd->run))
            return error_stopped(err);
        if (stream_peek(&data, &got, rd->in, READ_SIZE, err) < 0)
            return -1;
        if (got == 0)
            break;
        end = memchr(data, '\n', got);

        size_t length = end ? (size_t)(end + 1 - data) : got;
        if (rd->line.length < LONGEST_LINE)
            buffer_append(&rd->line, data, length);
        stream_skip(rd->in, length);
        *found = true;
    }
    rd->number++;
    return buffer_check(&rd->line, err);
}

static int take_line(history_reader *rd, error *err)
{
    const char *text = buffer_text(&rd->line);
    history *all = rd->into;

    if (strspn(text, " \t\r\n") == rd->line.length ||
        history_add(all, text, rd->line.length, rd->source, err) == 0)
        return 0;
    if (arena_check(&all->memory, err) < 0)
        return -1;
    error_at(err, rd->file, rd->number);
    if (++all->ignored_lines <= MOST_WARNINGS && !rd->is_quiet)
        run_report(rd->run, "warning", err);
    return 0;
}

static int read_file(history_reader rd, const char *path, error *err)
{
    const char *compression;
    bool found = true;

    rd.file = input_name(path);
    if (stream_open_file(&rd.in, path, rd.run->stop_fds[0], err) < 0)
        return -1;

    int status = stream_decompress(&rd.in, &compression, err);
    while (status == 0 && found)
        status = read_line(&found, &rd, err) || (found && take_line(&rd, err));
    stream_close(rd.in);
    buffer_free(&rd.line);
    return status ? error_at(err, rd.file, 0) : 0;
}

static int read_files(history *into, run *r, error *err)
{
    const options *opts = r->options;

    for (size_t i = 0; i < opts->inputs.count; i++)
        if (read_file((history_reader){.into = into, .run = r, .source = opts->source},
                      opts->inputs.items[i], err) < 0)
            return -1;
    if (into->ignored_lines > MOST_WARNINGS)
        run_warn(r, "passed over %zu lines in all", into->ignored_lines);
    if (into->run_count)
        return 0;

    /* To pass would let a misspelt name in a crontab go unnoticed for good. */
    if (!opts->source)
        return error_set(err, "the history has no runs");
    error_set(err, "the history has no runs of the source \"%s\"", opts->source);
    return error_hint(err, "without --source, every source is shown");
}

static int show(const history *all, run *r, error *err)
{
    buffer text = {0};

    if (r->options->quiet || text_list_has(&r->options->reports, "-"))
        return 0;

    int status = history_to_text(&text, all, err);
    if (status == 0)
        run_output(r, buffer_text(&text));
    buffer_free(&text);
    return status;
}

static int name_regressions(const history *all, error *err)
{
    buffer slower = {0}, collapsed = {0};

    for (size_t i = 0; i < all->trend_count; i++) {
        const trend *t = all->trends[i];

        if (t->newest->collapse)
            buffer_printf(&collapsed, "%s%s %s has collapsed: %s", collapsed.length ? "; " : "",
                          t->command, t->source, t->newest->collapse);
        if (trend_is_slower(t))
            buffer_printf(&slower, "%s%s %s",
                          slower.length ? ", " : "slower than earlier runs allow: ", t->command,
                          t->source);
    }
    error_set(err, "%s%s%s", buffer_text(&collapsed), collapsed.length && slower.length ? "; " : "",
              buffer_text(&slower));
    buffer_free(&slower);
    buffer_free(&collapsed);
    return -1;
}

int history_command_run(history_command *out, run *r, error *err)
{
    history *all = &out->history;

    r->result.has_no_summary = true;
    if (read_files(all, r, err) ||
        history_find_regressions(all, r->options->drill.rto.seconds, r->options->drill.max_shrink,
                                 err) ||
        show(all, r, err))
        return -1;
    out->is_complete = true;
    return history_count_regressions(all) ? name_regressions(all, err) : 0;
}

void history_find_earlier(run *r, const char *source)
{
    history all = {0};
    history_reader rd = {.into = &all, .run = r, .source = source, .is_quiet = true};
    const char *path = r->options->history;
    const past_run *last = NULL;
    error ignored;

    if (!input_can_reopen(path) || read_file(rd, path, &ignored))
        all.trend_count = 0;
    for (size_t i = 0; i < all.trend_count; i++)
        for (const past_run *past = all.trends[i]->runs;
             past < all.trends[i]->runs + all.trends[i]->run_count; past++)
            if (run_is_usable(past) && strcmp(all.trends[i]->command, r->result.command) == 0)
                last = past;
    if (last)
        r->earlier = (earlier_run){last->seconds, last->bytes};
    arena_free(&all.memory);
}

static int add_own_run(history *all, run *r, error *err)
{
    buffer line = {0};
    int status = result_to_json(&line, run_lock(r), err);

    run_unlock(r);
    if (status == 0)
        status = history_add(all, line.data, line.length, NULL, err);
    buffer_free(&line);
    return status;
}

int history_assess_own_run(const past_run **own, history *all, run *r, error *err)
{
    const char *source = r->result.source ? r->result.source : UNNAMED_SOURCE;
    history_reader rd = {.into = all, .run = r, .source = source, .is_quiet = true};

    /* It was there when the run began, but may have been rotated since. */
    bool is_gone = access(r->options->history, F_OK) < 0 && errno == ENOENT;

    if (add_own_run(all, r, err) || (!is_gone && read_file(rd, r->options->history, err)))
        return -1;

    /* It goes last, even if another run started in the same second, or later. */
    trend *t = all->trends[0];
    t->runs[0].started = INT64_MAX;
    trend_order_runs(t);
    trend_find_collapses(t, &all->memory, r->options->drill.max_shrink);
    *own = t->newest;
    return arena_check(&all->memory, err);
}

void history_command_free(history_command *done)
{
    arena_free(&done->history.memory);
}
