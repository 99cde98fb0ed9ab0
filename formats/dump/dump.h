/*
 * Any dump, plain or archived, as one sequence of steps. An archive's steps are the statements that
 * pg_restore would write for it. One thread uses a dump at a time; its data is another matter.
 */
#ifndef PGHAUL_DUMP_DUMP_H
#define PGHAUL_DUMP_DUMP_H

#include "formats/dump/options.h"
#include "formats/rows/cutter.h"
#include "formats/sql/statement.h"

typedef enum data_access {
    /* Any thread may read it at any time, beside other data and beside dump_next(). */
    DATA_ANY_TIME,
    /* It must be read to its end, or closed, after all earlier data and before any later. */
    DATA_IN_ORDER,
    /* The same, and before the next call of dump_next(). */
    DATA_NOW,
} data_access;

/* The rows of one COPY. One thread uses it at a time, and closes it before the dump is closed. */
typedef struct dump_data dump_data;
struct dump_data {
    data_access access;
    dialect dialect;
    uint64_t size;     /* uncompressed, and only a guess; 0 if there is none */
    uint64_t stored;   /* in the dump, or 0 if that isn't known */
    uint64_t progress; /* how much of the dump's own size reading this has got through */
    bool is_fatal;     /* after a failure of next(): the rest of the dump can't be read */

    /*
     * Gives a batch of no records at the end, once the data is known to be whole: it had its end
     * marker, and its checksums hold. Nothing is opened before the first call. For a COPY with
     * options, a record is a line, whatever the format. Lines count from the start of a plain dump,
     * and from the start of an archive's data. An error has its line, but no file.
     */
    int (*next)(batch *out, dump_data *data, cut_limit limit, error *err);

    /* Frees it, at any point. What is left unread is passed over by whoever reads next. */
    void (*close)(dump_data *data);
};

typedef enum step_kind {
    STEP_END, /* the dump is whole, as far as its format can tell without reading unwanted data */
    STEP_SQL,
    STEP_COPY,
    STEP_CONNECT,       /* `text` is the database, and `user` the role; NULL keeps either */
    STEP_ECHO,          /* `text` is a line for standard output, with its newline */
    STEP_STOP_ON_ERROR, /* \set ON_ERROR_STOP, to a true value */
    STEP_GO_ON_ERROR,   /* the same, to a false one, or \unset */
    STEP_REFUSED,       /* `text` is the message for something that is never run; more may follow */
    STEP_DATA_IS_NEEDED, /* all DATA_IN_ORDER must be read or closed before the next dump_next() */
} step_kind;

/* Its strings are in the dump's encoding, and are valid until the next dump_next(). */
typedef struct step {
    step_kind kind;
    const char *text; /* a statement ends with its semicolon, if it had one, and then a NUL */
    size_t length;
    const char *user;
    const char *remark; /* with for_script, the comments and blank lines before it; else NULL */
    uint64_t line;      /* where it begins in a plain dump; 0 in an archive */
    statement about;    /* of STEP_SQL and STEP_COPY */
    dump_data *data;    /* of STEP_COPY; the caller closes it */
} step;

/* The strings are NULL, and the numbers 0, where they aren't known. */
typedef struct dump_info {
    const char *format;      /* "plain", "custom", "directory" or "tar" */
    const char *compression; /* as stream_decompress() names it */
    uint64_t size;           /* as stored */
    const char *database, *encoding, *server_version;
    int64_t created; /* Unix time */

    /*
     * pg_dump or pg_dumpall wrote the latest step. A plain dump's facts come to light as it is
     * read, and what follows its closing comment is a person's.
     */
    bool is_generated;
    bool is_cluster;    /* pg_dumpall wrote the dump */
    int writer_version; /* pg_dump's major version, where a plain dump gives it */
} dump_info;

typedef int (*step_visitor)(const step *seen, void *context, error *err);

/* The first member of every kind of dump. */
typedef struct dump dump;
struct dump {
    dump_info info;

    /* A failure ends the dump. It names the line or the object, but not the file. */
    int (*next)(step *out, dump *d, error *err);

    /*
     * An archive's, and otherwise NULL. Before the first step is taken, preview() shows the
     * STEP_SQL and STEP_CONNECT steps that need no data read. list() writes what pg_restore -l
     * would.
     */
    int (*preview)(dump *d, step_visitor visit, void *context, error *err);
    int (*list)(buffer *out, dump *d, error *err);

    void (*close)(dump *d);
};

/* `path` is a file, a directory or "-". The options must outlive the dump. */
int dump_open(dump **out, const char *path, const dump_options *opts, int stop_fd, error *err);

struct input;

/* The same for any input. What `from` points to must outlive the dump. */
int dump_open_input(dump **out, const struct input *from, const dump_options *opts, int stop_fd,
                    error *err);

static inline int dump_next(step *out, dump *d, error *err)
{
    return d->next(out, d, err);
}

/* Accepts NULL. */
void dump_close(dump *d);

#endif
