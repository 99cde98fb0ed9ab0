#include "loader/drill/physical/configuration.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/bytes.h"
#include "loader/drill/physical/files.h"

#define BLANKS " \t\r"
#define DEEPEST_INCLUDE 10

/* Those that a recovery's time or success, or a query's result or plan, depends on. */
static const char carried_names[] =
    " shared_buffers effective_cache_size work_mem maintenance_work_mem hash_mem_multiplier"
    " wal_buffers max_wal_size min_wal_size wal_level wal_compression wal_log_hints wal_init_zero"
    " wal_recycle wal_sync_method checkpoint_timeout checkpoint_completion_target"
    " checkpoint_flush_after bgwriter_delay bgwriter_lru_maxpages bgwriter_lru_multiplier"
    " effective_io_concurrency maintenance_io_concurrency io_method io_workers io_combine_limit"
    " recovery_prefetch wal_decode_buffer_size recovery_init_sync_method max_connections"
    " max_prepared_transactions max_locks_per_transaction max_files_per_process"
    " max_replication_slots max_active_replication_origins track_commit_timestamp"
    " shared_preload_libraries dynamic_library_path extension_control_path timezone datestyle"
    " search_path default_text_search_config random_page_cost seq_page_cost jit ";

/* With no worker processes, there is no subscription and no extension's scheduled job. */
static const char *const fixed[][2] = {
    {"archive_mode", "off"},
    {"primary_conninfo", ""},
    {"archive_cleanup_command", ""},
    {"recovery_end_command", ""},
    {"recovery_target_action", "promote"},
    {"hot_standby", "off"},
    {"listen_addresses", ""},
    {"max_wal_senders", "0"},
    {"max_worker_processes", "0"},
    {"max_logical_replication_workers", "0"},
    {"autovacuum", "off"},
    {"logging_collector", "off"},
    {"log_destination", "stderr"},
    {"log_min_messages", "warning"},
    {"lc_messages", "C"},
};

typedef struct config_reader {
    configuration *out;
    run *run;
    bool obeys_recovery;
} config_reader;

static void put_setting(buffer *out, const char *name, const char *value)
{
    buffer_printf(out, "%s = '", name);
    for (; *value; value++) {
        if (strchr("'\\\n", *value))
            buffer_putc(out, '\\');
        buffer_putc(out, *value == '\n' ? 'n' : *value);
    }
    buffer_puts(out, "'\n");
}

/* Unquotes in place, and returns the value. */
static char *read_value(char *at)
{
    static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
    char *value = at, *to = at;

    if (*at != '\'') {
        at[strcspn(at, BLANKS "#")] = '\0';
        return value;
    }
    for (at++; *at && (*at != '\'' || *++at == '\''); at++) {
        const char *letter = *at == '\\' && at[1] ? strchr(letters, *++at) : NULL;

        *to++ = *(letter ? controls + (letter - letters) : at);
    }
    *to = '\0';
    return value;
}

/* A Citus coordinator would send every query, and every new extension, to production's workers. */
static const char *without_citus(arena *memory, char *libraries)
{
    const char *kept = "";
    char *rest = NULL;

    for (char *name = strtok_r(libraries, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest))
        if (!strstr(name, "citus") || strstr(name, "citus_columnar"))
            kept = arena_printf(memory, "%s%s%s", kept, *kept ? "," : "", name);
    return kept;
}

static void take_setting(config_reader *reader, const char *name, char *value)
{
    configuration *c = reader->out;

    if (strcmp(name, "shared_preload_libraries") == 0)
        put_setting(&c->carried, name, without_citus(&c->memory, value));
    else if (strstr(carried_names, arena_printf(&c->memory, " %s ", name)))
        put_setting(&c->carried, name, value);
    else if (reader->obeys_recovery && strcmp(name, "restore_command") == 0)
        c->restore_command = *value ? arena_text(&c->memory, value) : NULL;
    else if (reader->obeys_recovery && strstr(name, "recovery_target") == name)
        put_setting(&c->targets, name, value);
}

static int read_config_file(config_reader *reader, const char *path, int depth, error *err);

static int read_included(config_reader *reader, const char *name, const char *value,
                         const char *from, int depth, error *err)
{
    arena *memory = &reader->out->memory;
    int kept = *value == '/' ? 0 : (int)(strrchr(from, '/') + 1 - from);
    const char *path = arena_printf(memory, "%.*s%s", kept, from, value);
    glob_t found = {0};
    int status = 0;

    if (strcmp(name, "include_dir") != 0)
        return read_config_file(reader, path, depth, err);
    if (glob(file_in(memory, path, "*.conf"), 0, NULL, &found) == 0)
        for (size_t i = 0; status == 0 && i < found.gl_pathc; i++)
            status = read_config_file(reader, found.gl_pathv[i], depth, err);
    globfree(&found);
    return status;
}

static int read_line(config_reader *reader, char *line, const char *path, int depth, error *err)
{
    char *name = line + strspn(line, BLANKS), *end = name + strcspn(name, BLANKS "=#'");
    char *value = end + strspn(end, BLANKS "=");

    if (end == name || value == end)
        return 0;
    *end = '\0';
    for (char *at = name; at < end; at++)
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    if (strstr(name, "include") == name)
        return read_included(reader, name, read_value(value), path, depth + 1, err);
    take_setting(reader, name, read_value(value));
    return 0;
}

/* Debian keeps the files outside the data directory, so a backup may well lack them. */
static int read_config_file(config_reader *reader, const char *path, int depth, error *err)
{
    buffer text = {0};
    struct stat status;
    char *rest = NULL;

    if (depth > DEEPEST_INCLUDE || stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        access(path, R_OK) < 0) {
        if (depth || strstr(path, "/postgresql.conf"))
            run_note(reader->run, "the backup lacks \"%s\"; give its settings with --server-set",
                     strrchr(path, '/') + 1);
        return 0;
    }

    int failed = file_read(&text, path, err);
    char *lines = (char *)arena_text(&reader->out->memory, buffer_text(&text));
    buffer_free(&text);
    if (failed || arena_check(&reader->out->memory, err))
        return -1;
    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        if (read_line(reader, line, path, depth, err))
            return -1;
    return 0;
}

int configuration_read(configuration *out, run *r, const char *data, error *err)
{
    arena *memory = &out->memory;
    config_reader reader = {out, r,
                            r->options->drill.fetch &&
                                (file_exists(memory, data, "recovery.signal") ||
                                 file_exists(memory, data, "standby.signal"))};

    if (read_config_file(&reader, file_in(memory, data, "postgresql.conf"), 0, err))
        return -1;
    return read_config_file(&reader, file_in(memory, data, "postgresql.auto.conf"), 0, err);
}

static void fix_setting(text_list *arguments, buffer *text, arena *memory, const char *name,
                        const char *value)
{
    put_setting(text, name, value);
    text_list_add(arguments, memory, arena_printf(memory, "%s=%s", name, value));
}

/* Production's file stays beside it, for whoever looks at a kept copy. */
static int replace_file(arena *memory, const char *data, const char *name, const char *text,
                        error *err)
{
    const char *path = file_in(memory, data, name);

    if (rename(path, arena_printf(memory, "%s.original", path)) < 0 && errno != ENOENT)
        return error_system(err, errno, "could not rename \"%s\"", path);
    return text ? file_replace(path, text, err) : 0;
}

/* A --target-time replaces every other target, but keeps the choice of timeline. */
static void put_targets(buffer *text, configuration *c, const char *target_time)
{
    for (const char *line = buffer_text(&c->targets); *line; line = strchr(line, '\n') + 1)
        if (!target_time || strstr(line, "recovery_target_timeline") == line)
            buffer_append(text, line, strcspn(line, "\n") + 1);
    if (target_time)
        put_setting(text, "recovery_target_time", target_time);
}

int configuration_write(text_list *arguments, configuration *c, run *r, const char *data,
                        const char *defaults, const char *restore_command, int version, error *err)
{
    const drill_options *given = &r->options->drill;
    arena *memory = &c->memory;
    buffer text = {0};

    if (buffer_check(&c->carried, err) || buffer_check(&c->targets, err))
        return -1;
    buffer_printf(&text, "%s%s", defaults, buffer_text(&c->carried));
    put_targets(&text, c, given->target_time);
    put_setting(&text, "restore_command", restore_command);
    for (size_t i = 0; i < given->server_settings.count; i++)
        text_list_add(arguments, memory, given->server_settings.items[i]);
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        fix_setting(arguments, &text, memory, fixed[i][0], fixed[i][1]);
    /* A login trigger would run production's code. */
    if (version >= 17)
        fix_setting(arguments, &text, memory, "event_triggers", "off");

    /* Only an archive recovery notes the time of each transaction. */
    bool recovers = c->restore_command || given->wal_archive || given->target_time ||
                    file_exists(memory, data, "backup_label");
    const char *const files[][2] = {
        {"postgresql.conf", buffer_text(&text)},
        {"postgresql.auto.conf", ""},
        {"pg_hba.conf", "local all all trust\n"},
        {"pg_ident.conf", ""},
        {"postmaster.pid", NULL},
        {"standby.signal", NULL},
        {"recovery.signal", recovers ? "" : NULL},
    };
    int status = buffer_check(&text, err);
    for (size_t i = 0; status == 0 && i < COUNT_OF(files); i++)
        status = replace_file(memory, data, files[i][0], files[i][1], err);
    buffer_free(&text);
    return status ? -1 : arena_check(memory, err);
}

void configuration_free(configuration *c)
{
    buffer_free(&c->carried);
    buffer_free(&c->targets);
    arena_free(&c->memory);
}
