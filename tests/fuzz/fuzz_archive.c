/*
 * Reads the input as an archive, from a file and in one pass, which must agree where both succeed.
 * Random bytes seldom get past a table of contents, so it then also takes the input as edits to a
 * sound archive of any kind, and as a table's data, which must come back whole and not if cut.
 */
#include "tests/common/archive_writer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int read_through(buffer *out, const void *data, size_t size, int fd, size_t step)
{
    archive *ar;
    error err;

    if (open_bytes(&ar, data, size, fd, step, &err) < 0)
        return -1;

    int status = transcribe(out, ar, step ? step : 1 << 16, &err);
    require(status == 0 || err.message[0]);
    /* A restore goes on after an entry has failed. */
    require(archive_finish(ar, &err) == 0 || status < 0);
    archive_close(ar);
    return status;
}

/* Returns how many of the two ways succeed. Then *out has what they read. */
static int read_both_ways(buffer *out, const void *data, size_t size, size_t step)
{
    static int fd = -1;
    buffer piped = {0};

    if (fd < 0)
        fd = spill("", 0);
    require(pwrite(fd, data, size, 0) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);

    int successes = (read_through(out, data, size, fd, 0) == 0) +
                    (read_through(&piped, data, size, -1, step) == 0);
    require(successes < 2 || holds_bytes(out, piped.data, piped.length));
    buffer_free(&piped);
    return successes;
}

static archive_spec choose_spec(uint8_t kind, uint8_t chunk)
{
    bool is_tar = kind % 8 == 7;
    archive_spec how = sample_spec(is_tar ? ARCHIVE_TAR : ARCHIVE_CUSTOM, is_tar ? 0 : kind % 4);

    how.has_offsets = kind & 8;
    how.has_wide_integers = kind & 16;
    how.minor = 16 - (kind >> 5) % (how.compression < 2 ? 5 : 2);
    how.chunk = chunk;
    return how;
}

/* An edit is two bytes of place, and the byte to put there. */
static void edit_sample(const archive_spec *how, const uint8_t *edits, size_t size, size_t step)
{
    buffer bytes = {0}, out = {0};

    write_archive(&bytes, how);
    for (; size >= 3; edits += 3, size -= 3)
        bytes.data[((size_t)edits[0] << 8 | edits[1]) % bytes.length] = (char)edits[2];
    read_both_ways(&out, bytes.data, bytes.length, step);
    buffer_free(&bytes);
    buffer_free(&out);
}

static void round_trip(archive_spec how, const uint8_t *data, size_t size, size_t step,
                       uint64_t seed)
{
    const item items[] = {{1, "TABLE DATA", "t", (const char *)data, size, .file = NULL},
                          {2, "BLOBS", "BLOBS", (const char *)data, size, .oids = {5, 6}}};
    buffer bytes = {0}, out = {0}, expected = {0};

    how.items = items;
    how.count = COUNT_OF(items);
    write_archive(&bytes, &how);
    expect_transcript(&expected, &how);
    require(read_both_ways(&out, bytes.data, bytes.length, step) == 2);
    require(holds_bytes(&out, expected.data, expected.length));
    require(read_both_ways(&out, bytes.data, random_below(&seed, bytes.length), step) == 0);
    buffer_free(&bytes);
    buffer_free(&out);
    buffer_free(&expected);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    buffer out = {0};

    if (size < 3 || size > UNPACK_LIMIT / 4)
        return 0;
    read_both_ways(&out, data, size, size % 16);
    buffer_free(&out);

    archive_spec how = choose_spec(data[0], data[1]);
    edit_sample(&how, data + 3, size - 3, data[2]);
    round_trip(how, data + 3, size - 3, data[2], size * 256 + data[size - 1]);
    return 0;
}
