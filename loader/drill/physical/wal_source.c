#include "loader/drill/physical/wal_source.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/bytes.h"
#include "loader/drill/physical/files.h"

/* In the server's home. A restore_command runs in the data directory, which is there too. */
#define REQUESTS "wal.request"
#define ANSWERS "wal.answer"
#define DELIVERY "wal.next"

#define HEX "0123456789ABCDEF"
#define PARTIAL ".partial"

enum {
    NAME_LENGTH = 24,
    WAIT_MILLISECONDS = 2
};

static uint64_t segments_per_id(const wal_source *source)
{
    return (UINT64_C(1) << 32) / source->segment_size;
}

static uint32_t read_hex(const char *digits)
{
    char text[9] = "";

    memcpy(text, digits, 8);
    return (uint32_t)strtoul(text, NULL, 16);
}

static wal_segment parse_name(const wal_source *source, const char *name)
{
    if (strspn(name, HEX) != NAME_LENGTH)
        return (wal_segment){0};
    return (wal_segment){read_hex(name),
                         read_hex(name + 8) * segments_per_id(source) + read_hex(name + 16)};
}

wal_name wal_source_name(const wal_source *source, wal_segment segment)
{
    wal_name name;

    snprintf(name.text, sizeof name.text, "%08" PRIX32 "%08" PRIX32 "%08" PRIX32, segment.timeline,
             (uint32_t)(segment.number / segments_per_id(source)),
             (uint32_t)(segment.number % segments_per_id(source)));
    return name;
}

static bool is_after(wal_segment one, wal_segment other)
{
    return one.timeline != other.timeline ? one.timeline > other.timeline
                                          : one.number > other.number;
}

/* pg_receivewal's last segment is partial, and has the newest transactions. */
static void note_entry(wal_source *source, const char *name)
{
    wal_segment segment = parse_name(source, name);

    if (!segment.timeline)
        return;

    bool is_whole = file_is_suffix(name + NAME_LENGTH);
    if (is_whole ? !is_after(source->newest, segment)
                 : strstr(name + NAME_LENGTH, PARTIAL) && is_after(segment, source->newest)) {
        source->newest = segment;
        source->partial = is_whole ? NULL : arena_text(&source->memory, name);
    }
}

static int list_archive(wal_source *source, error *err)
{
    DIR *listing = opendir(source->archive);

    if (!listing)
        return error_system(err, errno, "could not list \"%s\"", source->archive);
    for (const struct dirent *entry; (entry = readdir(listing));)
        note_entry(source, entry->d_name);
    closedir(listing);
    return 0;
}

/* Opened for both reading and writing, a pipe never blocks the server's side, and never ends. */
static int open_pipe(int *fd, const wal_source *source, const char *name, error *err)
{
    if (mkfifoat(source->home_fd, name, 0600) < 0 ||
        (*fd = openat(source->home_fd, name, O_RDWR | O_NONBLOCK | O_CLOEXEC)) < 0)
        return error_system(err, errno, "could not create a named pipe in the scratch directory");
    return 0;
}

int wal_source_open(const char **wrapped, wal_source *out, run *r, scratch_cluster *cluster,
                    const char *command, uint64_t segment_size, error *err)
{
    const char *archive = r->options->drill.wal_archive;

    *out = (wal_source){.run = r,
                        .cluster = cluster,
                        .archive = archive,
                        .command = archive ? NULL : command,
                        .segment_size = segment_size,
                        .home_fd = open(cluster_home(cluster), O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                        .request_fd = -1,
                        .answer_fd = -1};
    if (open_pipe(&out->request_fd, out, REQUESTS, err) ||
        open_pipe(&out->answer_fd, out, ANSWERS, err) || (archive && list_archive(out, err)))
        return -1;
    if (out->command)
        *wrapped = arena_printf(&out->memory,
                                "( %s\n); s=$?; echo %%f $s >../" REQUESTS "; exit $s", command);
    else
        *wrapped = "echo %f >../" REQUESTS " && read answer <../" ANSWERS
                   " && [ $answer = yes ] && mv ../" DELIVERY " %p";
    return arena_check(&out->memory, err);
}

static void count_block(void *size, const char *data, size_t length)
{
    (void)data;
    *(uint64_t *)size += length;
}

/* The home is no longer ours, so the file must be a new one. */
static int deliver(uint64_t *size, const wal_source *source, const char *path, bool is_partial,
                   error *err)
{
    const process_user *user = cluster_user(source->cluster);
    const char *compression;
    stream *in = NULL;

    unlinkat(source->home_fd, DELIVERY, 0);

    int fd = openat(source->home_fd, DELIVERY, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int status = fd < 0 || (user && fchown(fd, user->uid, user->gid) < 0)
                     ? error_system(err, errno, "could not create a file in the scratch directory")
                     : stream_open_file(&in, path, source->run->stop_fds[0], err) ||
                           stream_decompress(&in, &compression, err) ||
                           file_copy(fd, in, count_block, size, err);

    /* One that is being compressed has no end yet, and is not padded. */
    if (is_partial && in && (status == 0 || strstr(err->message, "cut off")) &&
        *size <= source->segment_size) {
        *size = source->segment_size;
        status = ftruncate(fd, (off_t)*size) < 0
                     ? error_system(err, errno, "could not extend a file")
                     : 0;
    }
    stream_close(in);
    if (fd >= 0)
        close(fd);
    return status ? -1 : 0;
}

static int look_in_archive(bool *is_found, const wal_source *source, const char *name, error *err)
{
    wal_segment segment = parse_name(source, name);
    bool may_be_partial =
        source->partial && !is_after(source->newest, segment) && !is_after(segment, source->newest);
    arena memory = {0};
    uint64_t size = 0;
    int status = 0;

    for (size_t i = 0; !*is_found && i < FILE_SUFFIX_COUNT + may_be_partial; i++) {
        bool is_partial = i == FILE_SUFFIX_COUNT;
        const char *path =
            arena_printf(&memory, "%s/%s%s", source->archive, is_partial ? source->partial : name,
                         is_partial ? "" : file_suffixes[i]);

        *is_found = access(path, F_OK) == 0;
        if (!*is_found)
            continue;
        status = deliver(&size, source, path, is_partial, err);
        if (status == 0 && segment.timeline && size != source->segment_size)
            status = error_set(err, "the segment has %" PRIu64 " bytes, not %" PRIu64, size,
                               source->segment_size);
        if (status)
            error_at(err, path, 0);
    }
    status = status || arena_check(&memory, err);
    arena_free(&memory);
    return status ? -1 : 0;
}

/* The server asks for a segment on each of its timelines, and goes back for some afterwards. */
static void note_request(wal_source *source, wal_segment segment, int status)
{
    if (!segment.timeline)
        return;
    if (segment.timeline > source->asked_timeline)
        source->asked_timeline = segment.timeline;
    if (status == 0 && segment.timeline > source->found_timeline)
        source->found_timeline = segment.timeline;
    if (!source->first.timeline || segment.number < source->first.number)
        source->first = segment;
    if (!source->last.timeline || segment.number > source->last.number ||
        (segment.number == source->last.number && status == 0)) {
        source->last = segment;
        source->last_status = status;
    }
}

/* A line has a file's name and, after the user's command, its exit status. */
static int take_request(wal_source *source, char *line, error *err)
{
    char *end = line + strspn(line, HEX ".history");
    int status = (int)strtol(end, NULL, 10);
    bool is_found = false;

    *end = '\0';
    if (!source->command) {
        if (source->archive && strspn(line, HEX) >= 8 &&
            look_in_archive(&is_found, source, line, err))
            return -1;
        if (write(source->answer_fd, is_found ? "yes\n" : "not\n", 4) != 4)
            return error_system(err, errno, "could not answer the server's request for WAL");
        status = !is_found;
    }
    if (status == 0 && strstr(line, ".history") && read_hex(line) > source->found_history)
        source->found_history = read_hex(line);
    note_request(source, parse_name(source, line), status);
    return 0;
}

/* A request is one short write, so a read that has room for all of them ends with a whole one. */
int wal_source_serve(wal_source *source, error *err)
{
    struct pollfd wanted = {.fd = source->request_fd, .events = POLLIN};
    char block[4096], *rest = NULL;

    if (poll(&wanted, 1, WAIT_MILLISECONDS) <= 0)
        return 0;
    buffer_clear(&source->requests);
    for (ssize_t got; (got = read(source->request_fd, block, sizeof block)) > 0;)
        buffer_append(&source->requests, block, (size_t)got);

    char *text = (char *)buffer_text(&source->requests);
    if (buffer_check(&source->requests, err) || !source->requests.length)
        return source->requests.broken ? -1 : 0;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        if (take_request(source, line, err))
            return -1;
    return 0;
}

/* Runs the user's restore_command as the server does. */
static int probe(bool *is_there, wal_source *source, wal_segment segment, error *err)
{
    wal_name name = wal_source_name(source, segment);
    buffer script = {0};

    for (const char *at = source->command; *at; at++) {
        if (*at != '%' || !at[1] || !strchr("frp%", at[1]))
            buffer_putc(&script, *at);
        else if (*++at == '%')
            buffer_putc(&script, '%');
        else
            buffer_puts(&script, *at == 'p' ? "pg_wal/RECOVERYXLOG" : name.text);
    }

    const char *argv[] = {"/bin/sh", "-c",
                          arena_printf(&source->memory,
                                       "( %s\n); s=$?; rm -f pg_wal/RECOVERYXLOG; exit $s",
                                       buffer_text(&script)),
                          NULL};
    buffer_free(&script);
    *is_there = cluster_run(source->cluster, argv, &source->run->stopping, err) == 0;
    return run_is_stopping(source->run) ? error_stopped(err) : 0;
}

/* A command can't list its archive. A live one may also have gained the last segment since. */
static int probe_for_later(wal_source *source, error *err)
{
    static const unsigned distances[] = {1, 2, 3, 4, 8, 16, 32, 64, 256, 1024};
    bool is_there = false;

    for (size_t i = 0; !is_there && i < COUNT_OF(distances); i++) {
        source->newest = (wal_segment){source->last.timeline, source->last.number + distances[i]};
        if (probe(&is_there, source, source->newest, err))
            return -1;
    }

    uint32_t known = source->found_history > source->asked_timeline ? source->found_history
                                                                    : source->asked_timeline;
    for (uint64_t i = 0; !is_there && i < 3 && source->last.number + i > 0; i++) {
        source->newest = (wal_segment){known + 1, source->last.number + i - 1};
        if (probe(&is_there, source, source->newest, err))
            return -1;
    }

    bool has_arrived = false;
    if (is_there && source->last_status && probe(&has_arrived, source, source->last, err))
        return -1;
    if (!is_there || has_arrived)
        source->newest = (wal_segment){0};
    return 0;
}

/* For a missing file, cp and most tools exit with 1, a shell's "<" with 2, and WAL-G with 74. */
static bool is_failure(int status)
{
    return status > 2 && status != 74;
}

static int judge_end(const wal_source *source, const char *complaint, error *err)
{
    wal_name last = wal_source_name(source, source->last);
    wal_name newest = wal_source_name(source, source->newest);
    bool has_later = source->newest.timeline && source->newest.number > source->last.number;

    /* An archived segment is full or ends with a switch, so the server would ask for the next. */
    bool is_whole = source->archive ? !source->partial : strstr(complaint, "checksum") != NULL;

    if (source->newest.timeline > source->asked_timeline &&
        source->newest.timeline > source->found_history)
        return error_set(err,
                         "the archive lacks %08" PRIX32
                         ".history, so the replay could not follow it to the segment %s",
                         source->newest.timeline, newest.text);
    if (source->last_status == 0 && (has_later || is_whole))
        return error_set(err, "the WAL segment %s is damaged, or is not this cluster's: %s",
                         last.text, *complaint ? complaint : "the replay stopped inside it");
    if (is_failure(source->last_status))
        return error_set(err, "the restore_command failed for the WAL segment %s, with status %d",
                         last.text, source->last_status);
    if (has_later)
        return error_set(err, "the archive lacks the WAL segment %s, though it has %s", last.text,
                         newest.text);
    if (source->found_timeline && source->found_timeline < source->asked_timeline)
        return error_set(err,
                         "the archive has the history of timeline %" PRIu32 ", but none of its WAL",
                         source->asked_timeline);
    if (!source->found_timeline)
        return error_set(err, "the archive has none of this backup's WAL, such as the segment %s",
                         wal_source_name(source, source->first).text);
    return 0;
}

int wal_source_check_end(wal_source *source, const recovery_log *log, error *err)
{
    if (!source->last.timeline || (!source->archive && !source->command))
        return 0;
    if (source->command && probe_for_later(source, err))
        return -1;
    if (judge_end(source, log->complaint, err) == 0)
        return 0;
    return source->command ? error_detail(err, "%s", log->command_output) : -1;
}

bool wal_source_ended_oddly(const wal_source *source, const recovery_log *log)
{
    const char *said = log->complaint;

    return source->last_status == 0 && !log->has_reached_target && *said &&
           !strstr(said, "got 0") && !strstr(said, "magic number 0000") &&
           !strstr(said, "unexpected pageaddr");
}

void wal_source_close(wal_source *source)
{
    int fds[] = {source->home_fd, source->request_fd, source->answer_fd};

    for (size_t i = 0; source->run && i < COUNT_OF(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    buffer_free(&source->requests);
    arena_free(&source->memory);
}
