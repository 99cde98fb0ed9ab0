#include "loader/cli/console.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loader/cli/log.h"

typedef struct held_message {
    struct held_message *next;
    char level[16];
    char text[];
} held_message;

static void show(console *con, const char *level, const char *text)
{
    progress_clear(&con->progress);
    if (strcmp(level, "output") != 0)
        fprintf(stderr, MESSAGE_FORMAT, level, text);
    else if (con->mode.is_nagios)
        fputs(text, stderr);
    else if (fputs(text, stdout) == EOF || fflush(stdout) == EOF)
        log_message("warning", "could not write to standard output: %s", strerror(errno));
}

static void release(console *con, bool show_held)
{
    while (con->held) {
        held_message *message = con->held;

        con->held = message->next;
        if (show_held)
            show(con, message->level, message->text);
        free(message);
    }
    con->held_end = &con->held;
}

static bool hold(console *con, const char *level, const char *text)
{
    size_t size = strlen(text) + 1;
    held_message *message = calloc(1, sizeof *message + size);

    if (!message)
        return false;
    snprintf(message->level, sizeof message->level, "%s", level);
    memcpy(message->text, text, size);
    *con->held_end = message;
    con->held_end = &message->next;
    return true;
}

static void on_message(const char *level, const char *text, void *context)
{
    console *con = context;
    bool wait = con->mode.tentative && (con->held || strcmp(level, "error") == 0);

    if (wait && hold(con, level, text))
        return;
    release(con, true);
    show(con, level, text);
}

static void on_progress(const pghaul_progress *now, void *context)
{
    console *con = context;

    release(con, true);
    if (!con->mode.quiet)
        progress_show(&con->progress, now);
}

void console_attach(console *con, pghaul_job *job, console_mode mode)
{
    *con = (console){.mode = mode, .held_end = &con->held};
    progress_start(&con->progress);
    pghaul_job_on_message(job, on_message, con);
    pghaul_job_on_progress(job, on_progress, con);
}

void console_finish(console *con, bool show_held)
{
    progress_clear(&con->progress);
    release(con, show_held);
}
