/* What only archives on disk have: directories, very large members, and readers side by side. */
#include <dirent.h>
#include <pthread.h>
#include <sys/stat.h>

#include "tests/unit/test_archive.h"

/* The dump is in `folder`, and whatever must stay out of its reach is beside it, in `root`. */
static char root[512], folder[600];

static const char *path_of(const char *name)
{
    static char path[1024];

    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

static void empty_folder(void)
{
    DIR *dir = opendir(folder);

    require(dir);
    for (const struct dirent *file; (file = readdir(dir));) {
        if (file->d_name[0] != '.')
            require(remove(path_of(file->d_name)) == 0);
    }
    closedir(dir);
}

static int make_folders(void **state)
{
    const char *parent = getenv("TMPDIR");

    (void)state;
    snprintf(root, sizeof root, "%s/pghaul-archive-XXXXXX", parent ? parent : "/tmp");
    require(mkdtemp(root));
    snprintf(folder, sizeof folder, "%s/dump", root);
    write_file(root, "dump.txt", "private\n\\.\n\n\n", 13);
    return mkdir(folder, 0700);
}

static int remove_folders(void **state)
{
    (void)state;
    empty_folder();
    return unlink(path_of("../dump.txt")) || rmdir(folder) || rmdir(root);
}

static archive_spec write_directory(size_t compression, int minor)
{
    archive_spec how = sample_spec(ARCHIVE_DIRECTORY, compression);

    how.minor = minor;
    empty_folder();
    write_files(NULL, folder, &how);
    return how;
}

static archive *open_folder(void)
{
    archive *ar;

    expect_success(archive_open_directory(&ar, folder, &err));
    return ar;
}

static uint64_t size_of(const char *name)
{
    struct stat status;

    assert_int_equal(stat(path_of(name), &status), 0);
    return (uint64_t)status.st_size;
}

/* Reading the entry fails, and so does a finish with nothing read, but another entry is fine. */
static void expect_lost(const archive_spec *how, size_t index, const char *object,
                        const char *words)
{
    archive *ar = open_folder();

    expect_error(archive_finish(ar, &err), object, words);
    expect_error(read_entry(ar, index), object, words);
    expect_entry(ar, how, EMPTY);
    archive_close(ar);
}

static void a_directory_is_read_in_every_compression(void **state)
{
    (void)state;
    for (size_t compression = 0; compression < COUNT_OF(compressions); compression++) {
        for (int minor = compression < 2 ? 12 : 15; minor <= 16; minor++) {
            archive_spec how = write_directory(compression, minor);

            expect_whole(open_folder(), &how, 5);
        }
    }
}

static void a_suffix_says_how_a_file_is_read(void **state)
{
    static const char list[] = "11 blob_11.dat\n12 blob_12.dat\n4000000000 blob_4000000000.dat\n";
    archive_spec how = write_directory(1, 16);
    const item *orders = &how.items[ORDERS];
    buffer toc = {0};

    (void)state;
    put_toc(&toc, &how, NULL);
    assert_false(unlink(path_of("toc.dat")) || unlink(path_of("blobs_40.toc")) ||
                 unlink(path_of("blob_12.dat.gz")));
    put_file(NULL, folder, 3, "toc.dat", toc.data, toc.length);
    put_file(NULL, folder, 2, "blobs_40.toc", list, strlen(list));
    put_file(NULL, folder, 0, "blob_12.dat", "", 0);
    write_file(folder, "30.dat.gz", "stale", 5);
    write_file(folder, "30.dat", orders->data, orders->length);
    buffer_free(&toc);

    archive *ar = open_folder();
    uint64_t blobs =
        size_of("blobs_40.toc.lz4") + size_of("blob_11.dat.gz") + size_of("blob_4000000000.dat.gz");
    assert_int_equal(entry_at(ar, ORDERS)->stored_size, orders->length);
    assert_int_equal(entry_at(ar, BLOBS)->stored_size, blobs);
    assert_int_equal(archive_describe(ar)->size, size_of("toc.dat.zst") + orders->length + blobs +
                                                     size_of("21.dat.gz") + size_of("22.dat.gz"));
    expect_whole(ar, &how, 100);
}

static void a_missing_file_costs_only_its_entry(void **state)
{
    archive_spec how = write_directory(3, 16);
    archive *ar;

    (void)state;
    unlink(path_of("blob_12.dat.zst"));
    expect_lost(&how, BLOBS, "BLOBS", "\"blob_12.dat\" is missing");
    unlink(path_of("30.dat.zst"));
    expect_lost(&how, ORDERS, "TABLE DATA public.orders", "\"30.dat\" is missing");
    unlink(path_of("toc.dat"));
    expect_error(archive_open_directory(&ar, folder, &err), "", "it has no toc.dat");
}

static void a_file_that_is_cut_anywhere_fails(void **state)
{
    static const struct {
        size_t compression;
        const char *name, *object;
        uint64_t spare; /* blank lines at its end, whose loss loses nothing */
        uint64_t least; /* an empty file is how lz4 and zstd store an empty large object */
    } files[] = {
        {0, "toc.dat", "", 0, 0},
        {0, "30.dat", "TABLE DATA public.orders", 3, 0},
        {0, "21.dat", "TABLE DATA public.empty", 3, 0},
        {0, "22.dat", "TABLE DATA public.notes", 1, 0},
        {0, "blobs_40.toc", "BLOBS", 0, 0},
        {1, "30.dat.gz", "TABLE DATA public.orders", 0, 0},
        {2, "30.dat.lz4", "TABLE DATA public.orders", 0, 0},
        {3, "30.dat.zst", "TABLE DATA public.orders", 0, 0},
        {1, "blob_11.dat.gz", "BLOBS", 0, 0},
        {2, "blob_11.dat.lz4", "BLOBS", 0, 1},
        {3, "blob_11.dat.zst", "BLOBS", 0, 1},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        write_directory(files[i].compression, 16);
        for (uint64_t size = size_of(files[i].name) - files[i].spare; size-- > files[i].least;) {
            archive *ar;

            assert_int_equal(truncate(path_of(files[i].name), (off_t)size), 0);
            int status = archive_open_directory(&ar, folder, &err);
            expect_error(status ? status : transcribe(&out, ar, 100, &err), files[i].object,
                         "cut off");
            archive_close(ar);
        }
    }
}

static void an_old_list_must_have_every_large_object(void **state)
{
    const item items[] = {{1, "BLOB", "5", .create = ""},
                          {2, "BLOB", "6", .create = ""},
                          {3, "BLOBS", "BLOBS", DATA("x"), .oids = {5, 6}}};
    archive_spec how = {ARCHIVE_DIRECTORY, 14, .items = items, .count = COUNT_OF(items)};

    (void)state;
    empty_folder();
    write_files(NULL, folder, &how);
    expect_whole(open_folder(), &how, 100);
    write_file(folder, "blobs.toc", "5 blob_5.dat\n", 13);

    archive *ar = open_folder();
    expect_error(read_entry(ar, 2), "BLOBS", "cut off");
    archive_close(ar);
}

static void names_stay_inside_the_directory(void **state)
{
    char absolute[600];
    const char *const names[] = {"../dump.txt", absolute, "sub/30.dat", ".."};

    (void)state;
    snprintf(absolute, sizeof absolute, "%s/dump.txt", root);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const item table = {1, "TABLE DATA", "t", DATA(""), .file = names[i]};
        archive_spec how = write_directory(0, 16);
        char line[700];
        archive *ar;

        snprintf(line, sizeof line, "11 %s\n", names[i]);
        write_file(folder, "blobs_40.toc", line, strlen(line));
        expect_lost(&how, BLOBS, "BLOBS", "not a plain file name");

        how.items = &table;
        how.count = 1;
        write_files(NULL, folder, &how);
        expect_error(archive_open_directory(&ar, folder, &err), "TABLE DATA public.t",
                     "not a plain file name");
    }
}

static void links_stay_inside_and_files_are_regular(void **state)
{
    static const char orders[] = "TABLE DATA public.orders";
    archive_spec how = write_directory(0, 16);
    archive *ar;

    (void)state;
    write_file(folder, "moved", how.items[ORDERS].data, how.items[ORDERS].length);
    assert_false(unlink(path_of("30.dat")) || symlink("../dump/moved", path_of("30.dat")));
    expect_whole(open_folder(), &how, 100);

    /* The outside file's path begins with the directory's, and only a second link leads to it. */
    assert_false(unlink(path_of("moved")) || symlink("../dump.txt", path_of("moved")));
    expect_lost(&how, ORDERS, orders, "leads out of the archive's directory");
    assert_false(unlink(path_of("moved")) || mkfifo(path_of("moved"), 0600));
    expect_lost(&how, ORDERS, orders, "not a regular file");
    assert_false(unlink(path_of("moved")));
    expect_lost(&how, ORDERS, orders, "could not follow");
    assert_false(unlink(path_of("30.dat")) || mkfifo(path_of("30.dat"), 0600));
    expect_lost(&how, ORDERS, orders, "not a regular file");
    assert_false(unlink(path_of("toc.dat")) || mkfifo(path_of("toc.dat"), 0600));
    expect_error(archive_open_directory(&ar, folder, &err), "", "not a regular file");
}

/* The member is a hole in the file. */
static void a_tar_member_may_exceed_8_gib(void **state)
{
    const uint64_t size = (UINT64_C(1) << 33) + 1024;
    archive_spec how = sample_spec(ARCHIVE_TAR, 0);
    buffer toc = {0}, head = {0}, tail = {0};
    archive *ar;

    (void)state;
    how.items = &sample_items[ORDERS];
    how.count = 2;
    put_toc(&toc, &how, NULL);
    put_member(&head, "toc.dat", toc.data, toc.length);
    put_tar_header(&head, "30.dat", size);
    put_files(&tail, NULL, &how, &how.items[1]);
    put_zeros(&tail, 1024);

    int fd = spill(head.data, head.length);
    assert_int_equal(pwrite(fd, tail.data, tail.length, (off_t)(head.length + size)), tail.length);
    expect_success(open_bytes(&ar, head.data, head.length, fd, 0, &err));
    assert_int_equal(entry_at(ar, 0)->stored_size, 512 + size);
    expect_entry(ar, &how, 1);
    expect_success(archive_finish(ar, &err));
    archive_close(ar);
    close(fd);
    buffer_free(&toc);
    buffer_free(&head);
    buffer_free(&tail);
}

typedef struct reader {
    pthread_t thread;
    archive *ar;
    size_t first, wrong;
} reader;

static void *read_in_turn(void *argument)
{
    reader *self = argument;
    buffer ours = {0}, theirs = {0};
    error failure;

    for (size_t n = self->first; n < self->first + 100; n++) {
        size_t index = ORDERS + n % 4;

        buffer_clear(&ours);
        expect_transcript(&theirs, &(archive_spec){.items = &sample_items[index], .count = 1});
        self->wrong += append_entry(&ours, self->ar, entry_at(self->ar, index), 3, &failure) ||
                       !holds_bytes(&ours, theirs.data, theirs.length);
    }
    buffer_free(&ours);
    buffer_free(&theirs);
    return NULL;
}

static void threads_read_side_by_side(void **state)
{
    (void)state;
    for (int format = ARCHIVE_CUSTOM; format <= ARCHIVE_TAR; format++) {
        archive_spec how = sample_spec((archive_format)format, format == ARCHIVE_TAR ? 0 : 1);
        reader readers[4];
        buffer bytes = {0};
        archive *ar;

        if (format == ARCHIVE_DIRECTORY) {
            write_directory(1, 16);
            ar = open_folder();
        } else {
            write_archive(&bytes, &how);
            stream *in = trickle_open(bytes.data, bytes.length, 0);
            expect_success(archive_open_stream(&ar, in, spill(bytes.data, bytes.length), &err));
        }
        for (size_t i = 0; i < COUNT_OF(readers); i++) {
            readers[i] = (reader){.ar = ar, .first = i};
            require(pthread_create(&readers[i].thread, NULL, read_in_turn, &readers[i]) == 0);
        }
        for (size_t i = 0; i < COUNT_OF(readers); i++)
            pthread_join(readers[i].thread, NULL);
        for (size_t i = 0; i < COUNT_OF(readers); i++)
            assert_int_equal(readers[i].wrong, 0);
        expect_whole(ar, &how, 100);
        buffer_free(&bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_directory_is_read_in_every_compression),
        cmocka_unit_test(a_suffix_says_how_a_file_is_read),
        cmocka_unit_test(a_missing_file_costs_only_its_entry),
        cmocka_unit_test(a_file_that_is_cut_anywhere_fails),
        cmocka_unit_test(an_old_list_must_have_every_large_object),
        cmocka_unit_test(names_stay_inside_the_directory),
        cmocka_unit_test(links_stay_inside_and_files_are_regular),
        cmocka_unit_test(a_tar_member_may_exceed_8_gib),
        cmocka_unit_test(threads_read_side_by_side),
    };

    return cmocka_run_group_tests(tests, make_folders, remove_folders);
}
