/*
 * PostGIS's geometry and geography, in hex EWKB. The binary form is the bytes that the hex spells.
 *
 * Both inputs give those bytes to one parser, and then treat the type modifier, the SRID and a
 * geography's coordinates alike. But only the binary input refuses a line of one point, or a ring
 * that is short or open. So the bytes are walked here, and such a value is declined. So are curves,
 * triangles and surfaces, which have more rules of that kind.
 */
#include "formats/types/encoders.h"
#include "formats/types/hex.h"

#define MAX_DEPTH 32
#define COORDINATE_SIZE ((size_t)8)

#define EWKB_Z UINT32_C(0x80000000)
#define EWKB_M UINT32_C(0x40000000)
#define EWKB_SRID UINT32_C(0x20000000)

/* ISO's WKB adds this to the type once for Z, twice for M, and three times for both. */
#define ISO_STEP 1000

enum {
    HAS_Z = 1,
    HAS_M = 2,
};

typedef enum wkb_type {
    WKB_POINT = 1,
    WKB_LINESTRING,
    WKB_POLYGON,
    WKB_MULTIPOINT,
    WKB_MULTILINESTRING,
    WKB_MULTIPOLYGON,
    WKB_COLLECTION,
} wkb_type;

/* Each member of a collection has one of its own. */
typedef struct wkb_header {
    bool is_little_endian;
    uint32_t type;
    uint32_t ordinates; /* HAS_Z and HAS_M */
} wkb_header;

static bool scan_word(span *wkb, const wkb_header *header, uint32_t *out)
{
    if (span_length(*wkb) < sizeof *out)
        return false;
    memcpy(out, wkb->at, sizeof *out);
    wkb->at += sizeof *out;
    *out = TO_BIG_ENDIAN(32, *out);
    if (header->is_little_endian)
        *out = __builtin_bswap32(*out);
    return true;
}

static bool scan_header(span *wkb, wkb_header *out)
{
    uint32_t word, srid;

    out->is_little_endian = scan_char(wkb, 1);
    if ((!out->is_little_endian && !scan_char(wkb, 0)) || !scan_word(wkb, out, &word))
        return false;

    uint32_t code = word & ~(EWKB_Z | EWKB_M | EWKB_SRID);
    out->type = code % ISO_STEP;
    out->ordinates = code / ISO_STEP | (word & EWKB_Z ? HAS_Z : 0) | (word & EWKB_M ? HAS_M : 0);
    return out->ordinates <= (HAS_Z | HAS_M) && (!(word & EWKB_SRID) || scan_word(wkb, out, &srid));
}

static size_t point_size(const wkb_header *header)
{
    return COORDINATE_SIZE * (size_t)(2 + __builtin_popcount(header->ordinates));
}

static bool scan_points(span *wkb, const wkb_header *header, uint32_t count)
{
    if ((uint64_t)count * point_size(header) > span_length(*wkb))
        return false;
    wkb->at += count * point_size(header);
    return true;
}

/* The server too compares the bytes of X and Y, so 0 doesn't close a ring that began at -0. */
static bool scan_ring(span *wkb, const wkb_header *header)
{
    uint32_t count;

    if (!scan_word(wkb, header, &count) || count < 4)
        return false;

    const char *first = wkb->at;
    return scan_points(wkb, header, count) &&
           memcmp(first, wkb->at - point_size(header), 2 * COORDINATE_SIZE) == 0;
}

static bool can_hold(const wkb_header *collection, const wkb_header *member)
{
    return member->ordinates == collection->ordinates &&
           (collection->type == WKB_COLLECTION ||
            collection->type - WKB_MULTIPOINT == member->type - WKB_POINT);
}

/* `owner` is the collection that it is in, or NULL. */
static bool scan_geometry(span *wkb, const wkb_header *owner, int depth)
{
    wkb_header header;
    uint32_t count;

    if (depth > MAX_DEPTH || !scan_header(wkb, &header) || header.type < WKB_POINT ||
        header.type > WKB_COLLECTION || (owner && !can_hold(owner, &header)))
        return false;
    if (header.type == WKB_POINT)
        return scan_points(wkb, &header, 1);
    if (!scan_word(wkb, &header, &count))
        return false;
    if (header.type == WKB_LINESTRING)
        return count != 1 && scan_points(wkb, &header, count);
    for (; count > 0; count--)
        if (header.type == WKB_POLYGON ? !scan_ring(wkb, &header)
                                       : !scan_geometry(wkb, &header, depth + 1))
            return false;
    return true;
}

bool append_geometry(buffer *out, const char *text, size_t length, const type_context *context)
{
    (void)context;
    if (!buffer_reserve(out, length / 2 + HEX_SCRATCH))
        return false;

    char *start = out->data + out->length;
    span wkb = {start, start + length / 2};

    if (!hex_decode(start, (span){text, text + length}) || !scan_geometry(&wkb, NULL, 0) ||
        wkb.at != wkb.end)
        return false;
    out->length += length / 2;
    return true;
}
