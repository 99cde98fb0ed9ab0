#include "loader/drill/physical/recovery_log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/base/bytes.h"

static const char *after(const char *text, const char *words)
{
    const char *at = strstr(text, words);

    return at ? at + strlen(words) : NULL;
}

static uint64_t read_lsn(const char *text)
{
    char *slash;
    uint64_t high = strtoull(text, &slash, 16);

    return *slash == '/' ? high << 32 | strtoull(slash + 1, NULL, 16) : 0;
}

static bool is_complaint(const char *message)
{
    static const char *const starts[] = {
        "invalid ",        "incorrect ", "unexpected ", "record ", "there is no contrecord",
        "WAL file is from"};

    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(message, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static void take_line(recovery_log *log, const char *line)
{
    const char *message = after(line, " LOG:  "), *rest;

    if ((rest = after(line, " for Tablespace/CREATE: "))) {
        snprintf(log->new_tablespace, sizeof log->new_tablespace, "%s", rest);
    } else if (!strstr(line, ":  ") && *line && *line != '\t') {
        snprintf(log->command_output, sizeof log->command_output, "%.500s", line);
    } else if (!message) {
        if (!*log->fatal &&
            ((rest = after(line, " FATAL:  ")) || (rest = after(line, " PANIC:  "))) &&
            !strstr(rest, "the database system is"))
            snprintf(log->fatal, sizeof log->fatal, "%s", rest);
    } else if ((rest = after(message, "redo starts at "))) {
        log->first_lsn = read_lsn(rest);
    } else if ((rest = after(message, "redo done at "))) {
        log->last_lsn = read_lsn(rest);
    } else if ((rest = after(message, "last completed transaction was at log time "))) {
        snprintf(log->last_transaction, sizeof log->last_transaction, "%s", rest);
    } else if (after(message, "recovery stopping ")) {
        log->has_reached_target = true;
    } else if (is_complaint(message)) {
        snprintf(log->complaint, sizeof log->complaint, "%s", message);
    }
}

void recovery_log_read(recovery_log *log, int fd)
{
    char block[16384];

    for (ssize_t got; (got = pread(fd, block, sizeof block, (off_t)log->offset)) > 0;) {
        char *line = block, *end;

        for (; (end = memchr(line, '\n', (size_t)(block + got - line))); line = end + 1) {
            *end = '\0';
            take_line(log, line);
        }
        if (line == block && got < (ssize_t)sizeof block)
            return;
        log->offset += (uint64_t)(line > block ? line - block : got);
    }
}
