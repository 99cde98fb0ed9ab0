/* The words of a backslash command, by psql's rules. Nothing is ever expanded. */
#ifndef PGHAUL_DUMP_SCRIPT_META_ARGUMENTS_H
#define PGHAUL_DUMP_SCRIPT_META_ARGUMENTS_H

#include "formats/base/arena.h"
#include "formats/stream/charset.h"

typedef struct command_line {
    const char *at, *end; /* what is left of it, without its newline */
    lead_rule leads;
    arena *memory; /* for the results; the caller checks it */
    bool has_open_quote;
} command_line;

typedef struct command_argument {
    char *text;
    size_t length;
    size_t plain_tail; /* how many bytes at its end were outside quotes */
    bool is_quoted;    /* any part of it */
    bool is_computed;  /* psql might put a variable's value or a program's output in it */
} command_argument;

/* Reads the name that follows the backslash. */
const char *command_line_name(command_line *line);

/* False at the end of the line, at a backslash, or at a quote that never closes. */
bool command_line_next(command_argument *out, command_line *line);

/* Passes over the arguments that are left, and the `\\` that may end them. */
void command_line_finish(command_line *line);

/* Some commands forgive the semicolons that people add out of habit. */
void argument_strip_semicolons(command_argument *arg);

/* Removes double quotes as from an SQL name, but folds no case. */
void argument_unquote_name(command_argument *arg, lead_rule leads);

/* Reads libpq's KEY=VALUE form. False if it is malformed, or has any key but these two. */
bool argument_read_connection(const char **database, const char **user, command_argument *arg);

#endif
