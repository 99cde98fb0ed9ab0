/* The character sets that PostgreSQL accepts from a client. */
#ifndef PGHAUL_STREAM_CHARSET_H
#define PGHAUL_STREAM_CHARSET_H

#include "formats/base/buffer.h"

/* In some sets a character's second byte can equal an ASCII one, such as `\` or `|`. */
typedef enum lead_rule {
    LEADS_NONE,
    LEADS_HIGH,      /* every byte from 0x80 is followed by another */
    LEADS_SHIFT_JIS, /* the same, except for the half-width katakana */
} lead_rule;

typedef struct charset {
    const char *name;       /* PostgreSQL's */
    const char *iconv_name; /* NULL where iconv has none */
    lead_rule leads;
} charset;

/* Finds a set by any of its usual names, whatever their case and punctuation, or returns NULL. */
const charset *charset_find(const char *name);

/* Appends text as UTF-8, for a name or a message. What can't be converted is copied as it is. */
void charset_append_utf8(buffer *out, const charset *from, const char *text, size_t length);

static inline bool is_lead_byte(lead_rule leads, char c)
{
    unsigned char byte = (unsigned char)c;

    return leads != LEADS_NONE && byte >= 0x80 &&
           !(leads == LEADS_SHIFT_JIS && byte >= 0xa1 && byte <= 0xdf);
}

/* Whether the byte A0 is a no-break space, as in ISO 8859 and Windows' code pages. */
bool charset_is_latin(const charset *set);

#endif
