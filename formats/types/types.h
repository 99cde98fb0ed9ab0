/*
 * Turns a value's text into its binary COPY form.
 *
 * An encoder accepts only spellings for which it is sure that the server's binary input stores what
 * its text input would, on every supported version, or refuses the value as its text input would.
 * It declines all others, valid or not; they are then sent as text, and the server judges them.
 */
#ifndef PGHAUL_TYPES_TYPES_H
#define PGHAUL_TYPES_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "formats/base/buffer.h"
#include "formats/types/zone.h"

/* An encoder writes at most the text's length plus this, scratch bytes included. */
#define ENCODE_GROWTH 64

/* An encoder may read, and must ignore, this many bytes after the text. */
#define ENCODE_OVERREAD 32

#define ENCODE_DECLINED (-1)

/* What an encoder may know about its column and connection. */
typedef struct type_context {
    int32_t typmod;        /* the column's, or else its domain's; -1 for none */
    bool zone_is_utc;      /* TimeZone is UTC, so a timestamptz needs no offset */
    bool has_lead_bytes;   /* a byte of a longer character may look like punctuation */
    bool is_utf8;          /* both the text and the database are */
    const time_zone *zone; /* any other TimeZone, or NULL */
} type_context;

/* Returns the bytes written, or ENCODE_DECLINED. The text holds no NUL and doesn't end with one. */
typedef ptrdiff_t (*type_encoder)(char *out, const char *text, size_t length,
                                  const type_context *context);

/*
 * An encoder whose output can be any size. It appends the binary form, without its length, and
 * returns false if it declines or has no memory. The caller then takes back what it wrote. A dry
 * run still asks the server about what it accepts, so it also suits a type that it checks in part.
 */
typedef bool (*type_appender)(buffer *out, const char *text, size_t length,
                              const type_context *context);

/* A type that isn't a domain. One of an extension has another OID in each database. */
typedef struct type_identity {
    uint32_t oid;
    const char *extension, *name; /* or NULL */
    bool is_like_text;            /* as an enum is */
    const char *extension_version;
    int server_version; /* as in server_version_num, or 0 if unknown */
} type_identity;

/* At most one is set, and neither for a type that has to go as text. */
typedef struct type_codec {
    type_encoder encode;
    type_appender append;
} type_codec;

type_codec type_find_codec(const type_identity *type);

/* The encoder that a built-in type has on every server, or NULL. */
type_encoder type_find_encoder(uint32_t oid);

/* The types whose values people spell in more than one way. */
typedef enum type_family {
    FAMILY_OTHER,
    FAMILY_INTEGER,
    FAMILY_FRACTIONAL,
    FAMILY_DATE, /* timestamps too */
} type_family;

type_family type_find_family(uint32_t oid);

#endif
