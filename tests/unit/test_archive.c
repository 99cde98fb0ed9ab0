/* Custom and tar archives, from a file and in one pass: whole, cut off and damaged. */
#include <time.h>

#include "tests/unit/test_archive.h"

#define KINDS 9

static buffer bytes;
static char large[700000];

/* Each compression with and without offsets, and then tar. */
static archive_spec kind_of_archive(size_t kind)
{
    archive_spec how = sample_spec(kind < 8 ? ARCHIVE_CUSTOM : ARCHIVE_TAR, kind % 4);

    how.has_offsets = kind < 4;
    return how;
}

static int try_open(archive **ar, bool is_file, size_t step)
{
    int fd = is_file ? spill(bytes.data, bytes.length) : -1;
    int status = open_bytes(ar, bytes.data, bytes.length, fd, step, &err);

    if (is_file)
        close(fd);
    return status;
}

static archive *open_written(bool is_file)
{
    archive *ar;

    expect_success(try_open(&ar, is_file, 0));
    assert_int_equal(archive_describe(ar)->is_seekable, is_file);
    return ar;
}

static archive *open_spec(const archive_spec *how, bool is_file)
{
    write_archive(&bytes, how);
    return open_written(is_file);
}

static void expect_refusal(const char *words)
{
    archive *ar;

    expect_error(try_open(&ar, false, 0), NULL, words);
    expect_error(try_open(&ar, true, 0), NULL, words);
    assert_null(ar);
}

static void expect_unreadable(bool is_file, const char *object, const char *words)
{
    archive *ar = open_written(is_file);

    expect_error(transcribe(&out, ar, 100, &err), object, words);
    archive_close(ar);
}

static char *find_bytes(const char *text, size_t from)
{
    for (size_t at = from; at + strlen(text) <= bytes.length; at++) {
        if (memcmp(bytes.data + at, text, strlen(text)) == 0)
            return bytes.data + at;
    }
    abort();
}

static void every_version_gives_its_fields(void **state)
{
    (void)state;
    setenv("TZ", "UTC0", 1);
    tzset();
    for (int minor = 12; minor <= 16; minor++) {
        archive_spec how = sample_spec(ARCHIVE_CUSTOM, 1);

        how.minor = minor;
        how.has_wide_integers = minor == 13;
        archive *ar = open_spec(&how, true);
        const archive_header *header = archive_describe(ar);
        const archive_entry *table = entry_at(ar, 0), *data = entry_at(ar, ORDERS);

        assert_int_equal(header->version, ARCHIVE_VERSION(1, minor));
        assert_string_equal(header->compression, "gzip");
        assert_int_equal(header->compression_level, minor < 15 ? -1 : 0);
        assert_int_equal(header->created, 978404645); /* 2001-01-02 03:04:05 */
        assert_string_equal(header->database, "shop");
        assert_string_equal(header->server_version, "15.1");
        assert_string_equal(header->dumper_version, "16.2");
        assert_int_equal(header->size, bytes.length);
        assert_int_equal(header->entry_count, how.count);
        assert_true(table->id == 9 && table->catalog == 1259 && table->oid == 16009);
        assert_true(table->section == SECTION_PRE_DATA && !table->has_data && !table->copy);
        assert_string_equal(table->create, sample_items[0].create);
        assert_string_equal(table->drop, "");
        assert_string_equal(table->tablespace, "fast");
        assert_string_equal(table->owner, "alice");
        assert_int_equal(table->access_method != NULL, minor >= 14);
        assert_int_equal(table->relkind, minor >= 16 ? 'r' : 0);
        assert_true(data->section == SECTION_DATA && data->has_data);
        assert_true(data->dependency_count == 1 && data->dependencies[0] == 9);
        assert_int_equal(entry_at(ar, how.count - 1)->section, SECTION_POST_DATA);
        expect_whole(ar, &how, 100);

        how.format = ARCHIVE_TAR;
        how.compression = 0;
        expect_whole(open_spec(&how, false), &how, 100);
    }
}

static void other_versions_are_refused_by_name(void **state)
{
    archive_spec how = sample_spec(ARCHIVE_CUSTOM, 0);

    (void)state;
    how.minor = 11;
    write_archive(&bytes, &how);
    expect_refusal("version 1.11 is too old");
    how.minor = 17;
    how.format = ARCHIVE_TAR;
    write_archive(&bytes, &how);
    expect_refusal("version 1.17 is too new");
}

static void data_comes_whole_at_any_pace(void **state)
{
    static const struct {
        size_t length, chunk, in, out;
    } paces[] = {{300, 1, 1, 1},
                 {5000, 40, 7, 13},
                 {sizeof large, 50, 0, 1 << 18},
                 {sizeof large, 4096, 5000, 1000},
                 {sizeof large, 200000, 0, 1 << 18}};
    uint64_t seed = 1;

    (void)state;
    for (size_t i = 0; i < sizeof large; i++)
        large[i] = (char)random_below(&seed, 64);
    for (size_t n = 0; n < KINDS * COUNT_OF(paces) * 2; n++) {
        size_t p = n / 2 / KINDS;
        const item items[] = {{1, "TABLE DATA", "a", large, paces[p].length, .file = NULL},
                              {2, "BLOBS", "5..7", large + 1, paces[p].length - 1, .oids = {5, 7}},
                              {3, "BLOBS", "6", DATA("x"), .oids = {6}},
                              {4, "TABLE DATA", "b", DATA("\\.\n")}};
        archive_spec how = kind_of_archive(n / 2 % KINDS);
        archive *ar;

        how.items = items;
        how.count = COUNT_OF(items);
        how.chunk = paces[p].chunk;
        write_archive(&bytes, &how);
        expect_success(try_open(&ar, n % 2, paces[p].in));
        expect_whole(ar, &how, paces[p].out);
    }
}

static void a_file_is_read_in_any_order_and_knows_its_sizes(void **state)
{
    (void)state;
    for (size_t kind = 0; kind < KINDS; kind++) {
        archive_spec how = kind_of_archive(kind);

        how.is_reversed = true;
        archive *ar = open_spec(&how, true);
        for (size_t i = NOTES; i >= ORDERS; i--) {
            buffer block = {0};

            if (how.format == ARCHIVE_TAR)
                put_files(&block, NULL, &how, &how.items[i]);
            else
                put_block(&block, &how, &how.items[i]);
            assert_int_equal(entry_at(ar, i)->stored_size, block.length);
            expect_entry(ar, &how, i);
            buffer_free(&block);
        }

        stream *in;
        expect_success(archive_open_data(&in, ar, entry_at(ar, ORDERS), &err));
        expect_success(append_all(&out, in, 100, &err));
        assert_int_equal(stream_origin_position(in), entry_at(ar, ORDERS)->stored_size);
        stream_close(in);
        expect_whole(ar, &how, 100);
    }
}

static void one_pass_goes_over_what_is_left_unread(void **state)
{
    (void)state;
    for (size_t kind = 0; kind < KINDS; kind++) {
        archive_spec how = kind_of_archive(kind);
        archive *ar = open_spec(&how, false);
        archive_blobs *blobs;
        stream *in;
        uint32_t oid;
        size_t got;
        char first;

        expect_success(archive_open_data(&in, ar, entry_at(ar, ORDERS), &err));
        expect_success(stream_read(&got, in, &first, 1, &err));
        expect_error(read_entry(ar, NOTES), "TABLE DATA public.notes", "still open");
        stream_close(in);

        expect_success(archive_open_blobs(&blobs, ar, entry_at(ar, BLOBS), &err));
        expect_success(archive_next_blob(&oid, &in, blobs, &err));
        expect_success(stream_read(&got, in, &first, 1, &err));
        expect_success(archive_next_blob(&oid, &in, blobs, &err));
        assert_int_equal(oid, 12);
        archive_close_blobs(blobs);

        expect_error(read_entry(ar, EMPTY), "TABLE DATA public.empty", "already been passed");
        expect_error(read_entry(ar, 0), "TABLE public.orders", "no table data");
        expect_entry(ar, &how, NOTES);
        expect_success(archive_finish(ar, &err));
        archive_close(ar);
    }
}

static void one_pass_refuses_data_that_is_out_of_order(void **state)
{
    archive_spec how = sample_spec(ARCHIVE_CUSTOM, 0);

    (void)state;
    how.is_reversed = true;
    write_archive(&bytes, &how);
    expect_unreadable(false, "TABLE DATA public.empty", "already been passed");
}

/* Every entry before the cut is whole, and the first that isn't is the one that finish names. */
static void expect_cut(const archive_spec *how, const size_t *ends, size_t length, int fd)
{
    static const char *const names[] = {"TABLE DATA public.orders", "TABLE DATA public.empty",
                                        "BLOBS", "TABLE DATA public.notes"};
    const char *first_missing = NULL;
    archive *ar;

    expect_success(open_bytes(&ar, bytes.data, length, fd, 0, &err));
    for (size_t i = ORDERS; i <= NOTES; i++) {
        if (ends[i] <= length) {
            expect_entry(ar, how, i);
            continue;
        }
        expect_error(read_entry(ar, i), names[i - ORDERS], "the archive is cut off");
        first_missing = first_missing ? first_missing : names[i - ORDERS];
    }
    first_missing = first_missing ? first_missing : "";
    expect_error(archive_finish(ar, &err), first_missing, "the archive is cut off");
    archive_close(ar);

    expect_success(open_bytes(&ar, bytes.data, length, fd, 0, &err));
    expect_error(archive_finish(ar, &err), first_missing, "the archive is cut off");
    archive_close(ar);
}

static void a_cut_anywhere_fails_and_names_the_entry(void **state)
{
    (void)state;
    for (size_t kind = 0; kind < KINDS; kind++) {
        archive_spec how = kind_of_archive(kind);
        size_t toc_end = write_archive(&bytes, &how), ends[NOTES + 1];
        int fd = spill(bytes.data, bytes.length);
        archive *ar = open_written(true);

        ends[ORDERS - 1] = how.format == ARCHIVE_TAR ? (toc_end + 511) / 512 * 512 : toc_end;
        for (size_t i = ORDERS; i <= NOTES; i++)
            ends[i] = ends[i - 1] + entry_at(ar, i)->stored_size;
        archive_close(ar);

        for (size_t length = bytes.length - 1; length >= toc_end; length--) {
            /* Inside a tar block, one cut is much like the next, so few get both ways. */
            bool is_dull = how.format == ARCHIVE_TAR && (length + 2) % 512 > 20;

            expect_cut(&how, ends, length, -1);
            if (is_dull)
                continue;
            assert_int_equal(ftruncate(fd, (off_t)length), 0);
            expect_cut(&how, ends, length, fd);
        }
        for (size_t length = 1; length < toc_end; length++)
            expect_error(open_bytes(&ar, bytes.data, length, -1, 0, &err), "", "is cut off");
        close(fd);
    }
}

/* Nothing can check uncompressed bytes, an OID, or a header that says there is no compression. */
static void damage_is_an_error_or_leaves_the_data_alone(void **state)
{
    static const item tables[] = {{1, "TABLE DATA", "a", DATA("1\tone\n2\ttwo\n\\.\n\n\n")},
                                  {2, "TABLE DATA", "b", DATA("\\.\n\n\n")},
                                  {3, "INDEX", "c", .create = "CREATE INDEX;", .dependency = 1}};
    uint64_t seed = 2;
    size_t failures = 0;

    (void)state;
    for (size_t round = 0; round < 3600; round++) {
        archive_spec how = kind_of_archive(round % KINDS);
        bool has_blobs = random_below(&seed, 2);
        archive *ar;

        if (!has_blobs) {
            how.items = tables;
            how.count = COUNT_OF(tables);
        }
        write_archive(&bytes, &how);
        expect_transcript(&expected, &how);
        char *victim = &bytes.data[random_below(&seed, bytes.length)];
        *victim =
            (char)(random_below(&seed, 4) ? (size_t)*victim ^ (1 + random_below(&seed, 255)) : 0);

        int status = try_open(&ar, random_below(&seed, 2), 0);
        if (status == 0)
            status = transcribe(&out, ar, 64, &err);
        bool is_misread = ar && how.compression && !archive_describe(ar)->compression;
        archive_close(ar);
        if (status < 0) {
            failures++;
            assert_true(err.message[0] && !strstr(err.message, "memory"));
        } else if (!has_blobs && !is_misread) {
            assert_int_equal(out.length, expected.length);
            assert_true(!how.compression || holds_bytes(&out, expected.data, expected.length));
        }
    }
    assert_in_range(failures, 1500, 3200);
}

static void a_length_of_zero_does_not_pass_for_the_end(void **state)
{
    archive_spec how = kind_of_archive(0);

    (void)state;
    size_t toc_end = write_archive(&bytes, &how);
    bytes.data[toc_end + 6 + 5 + how.chunk + 1] = 0;

    archive *ar = open_written(true);
    expect_error(read_entry(ar, ORDERS), "TABLE DATA public.orders", "ends too soon");
    expect_entry(ar, &how, NOTES);
    archive_close(ar);
    expect_unreadable(false, NULL, "damaged");
}

static void a_wrong_checksum_costs_only_its_entry(void **state)
{
    (void)state;
    for (size_t n = 0; n < 6; n++) {
        archive_spec how = kind_of_archive(1 + n / 2);
        archive *ar;

        how.chunk = 0;
        size_t toc_end = write_archive(&bytes, &how);
        ar = open_written(true);
        bytes.data[toc_end + entry_at(ar, ORDERS)->stored_size - 6] ^= 1;
        archive_close(ar);

        ar = open_written(n % 2);
        expect_error(read_entry(ar, ORDERS), "TABLE DATA public.orders", "is damaged");
        expect_entry(ar, &how, BLOBS);
        archive_close(ar);
    }
}

static void only_a_second_table_of_contents_may_follow_the_data(void **state)
{
    (void)state;
    for (size_t n = 0; n < 4; n++) {
        archive_spec how = kind_of_archive(n < 2 ? 0 : 4);

        write_archive(&bytes, &how);
        put_zeros(&bytes, 20);
        expect_unreadable(n % 2, "", "no entry's data");
        if (how.has_offsets)
            continue;
        bytes.length -= 20;
        put_integer(&bytes, &how, (int64_t)how.count);
        put_entry(&bytes, &how, &how.items[0], 0);
        expect_whole(open_written(n % 2), &how, 100);
    }
}

static void an_id_or_a_block_may_not_come_twice(void **state)
{
    const item twins[] = {sample_items[ORDERS], sample_items[0], sample_items[ORDERS]};
    archive_spec how = kind_of_archive(4);

    (void)state;
    write_archive(&bytes, &how);
    put_block(&bytes, &how, &how.items[EMPTY]);
    expect_unreadable(true, "TABLE DATA public.empty", "twice");
    expect_unreadable(false, "TABLE DATA public.empty", "twice");

    how.items = twins;
    how.count = COUNT_OF(twins);
    write_archive(&bytes, &how);
    expect_refusal("two entries have the id 30");
}

static void a_tar_archive_has_its_headers_and_lists_checked(void **state)
{
    archive_spec how = sample_spec(ARCHIVE_TAR, 0);

    (void)state;
    for (int is_file = 0; is_file <= 1; is_file++) {
        size_t toc_end = write_archive(&bytes, &how);
        find_bytes("21.dat", toc_end)[130] ^= 1;
        expect_unreadable(is_file, "TABLE DATA public.empty", "checksum of a tar header");

        write_archive(&bytes, &how);
        find_bytes("12 blob_12", toc_end)[1] = '3';
        expect_unreadable(is_file, "BLOBS", "not the ones that it lists");

        write_archive(&bytes, &how);
        find_bytes("21.dat", 0)[1] = '9';
        expect_unreadable(is_file, "TABLE DATA public.empty", "no member");
    }
}

static bool is_recognized(const void *data, size_t length)
{
    stream *in = trickle_open(data, length, 1);
    bool is_archive;

    expect_success(archive_recognize(&is_archive, in, &err));
    assert_int_equal(in->position, 0);
    stream_close(in);
    return is_archive;
}

static void archives_are_told_from_scripts(void **state)
{
    static const char *const scripts[] = {"", "--\n", "PREPARE p AS SELECT 1;", "toc.dat\n",
                                          "truncate t;"};
    archive_spec how = sample_spec(ARCHIVE_TAR, 0);

    (void)state;
    for (size_t i = 0; i < COUNT_OF(scripts); i++)
        assert_false(is_recognized(scripts[i], strlen(scripts[i])));
    buffer_clear(&bytes);
    buffer_printf(&bytes, "-- %254sustar%500s", "", "");
    assert_false(is_recognized(bytes.data, bytes.length));
    expect_refusal("not a pg_dump archive");
    assert_true(is_recognized("PGD", 3));
    assert_true(is_recognized("toc.d", 5));

    buffer_clear(&bytes);
    put_member(&bytes, "photo.jpg", "jpeg", 4);
    assert_true(is_recognized(bytes.data, bytes.length));
    expect_refusal("a tar file, but not a pg_dump archive");

    buffer_clear(&bytes);
    put_toc(&bytes, &how, NULL);
    expect_refusal("only the table of contents");
    assert_non_null(strstr(err.hint, "name the directory"));

    how.compression = 1;
    write_archive(&bytes, &how);
    expect_refusal("a tar file of a directory archive");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_version_gives_its_fields),
        cmocka_unit_test(other_versions_are_refused_by_name),
        cmocka_unit_test(data_comes_whole_at_any_pace),
        cmocka_unit_test(a_file_is_read_in_any_order_and_knows_its_sizes),
        cmocka_unit_test(one_pass_goes_over_what_is_left_unread),
        cmocka_unit_test(one_pass_refuses_data_that_is_out_of_order),
        cmocka_unit_test(a_cut_anywhere_fails_and_names_the_entry),
        cmocka_unit_test(damage_is_an_error_or_leaves_the_data_alone),
        cmocka_unit_test(a_length_of_zero_does_not_pass_for_the_end),
        cmocka_unit_test(a_wrong_checksum_costs_only_its_entry),
        cmocka_unit_test(only_a_second_table_of_contents_may_follow_the_data),
        cmocka_unit_test(an_id_or_a_block_may_not_come_twice),
        cmocka_unit_test(a_tar_archive_has_its_headers_and_lists_checked),
        cmocka_unit_test(archives_are_told_from_scripts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
