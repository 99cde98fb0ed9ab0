/*
 * inet, cidr, macaddr and macaddr8, written in full. Leading zeros in a decimal, an IPv4 address of
 * fewer than four parts, and a cidr with no prefix length are declined.
 */
#include "formats/base/bytes.h"
#include "formats/types/encoders.h"
#include "formats/types/scan.h"

/* The protocol's own numbers for the families. */
#define FAMILY_IPV4 2
#define FAMILY_IPV6 3

#define IPV4_SIZE 4
#define IPV6_SIZE 16
#define HEADER_SIZE 4

static bool scan_decimal(span *text, unsigned *out, unsigned most)
{
    const char *first = text->at;
    uint64_t value = 0;
    size_t digits = scan_digits(text, &value);

    *out = (unsigned)value;
    return digits > 0 && digits <= 3 && value <= most && (digits == 1 || *first != '0');
}

/* Passes up to `most` digits, and returns how many. */
static size_t scan_hex(span *text, unsigned *out, size_t most)
{
    size_t count = 0;

    for (*out = 0; count < most && text->at < text->end; count++, text->at++) {
        unsigned digit = (unsigned)(*text->at - '0'), letter = (unsigned)((*text->at | 0x20) - 'a');

        if (digit > 9 && letter > 5)
            break;
        *out = *out * 16 + (digit <= 9 ? digit : letter + 10);
    }
    return count;
}

static bool parse_ipv4(unsigned char *out, span text)
{
    for (int i = 0; i < IPV4_SIZE; i++) {
        unsigned part;

        if ((i && !scan_char(&text, '.')) || !scan_decimal(&text, &part, UINT8_MAX))
            return false;
        out[i] = (unsigned char)part;
    }
    return text.at == text.end;
}

static bool parse_ipv6(unsigned char *out, span text)
{
    bool has_gap = scan_literal(&text, "::");
    size_t size = 0, gap = 0;

    while (text.at < text.end) {
        span group = text;
        unsigned value;

        if (size == IPV6_SIZE || scan_hex(&text, &value, 4) == 0)
            return false;
        if (scan_char(&text, '.')) {
            if (size > IPV6_SIZE - IPV4_SIZE || !parse_ipv4(out + size, group))
                return false;
            size += IPV4_SIZE;
            break;
        }
        put_be16(out + size, (uint16_t)value);
        size += 2;
        if (!has_gap && scan_literal(&text, "::")) {
            has_gap = true;
            gap = size;
        } else if (text.at < text.end && (!scan_char(&text, ':') || text.at == text.end)) {
            return false;
        }
    }
    if (has_gap != (size < IPV6_SIZE))
        return false;
    memmove(out + gap + (IPV6_SIZE - size), out + gap, size - gap);
    memset(out + gap, 0, IPV6_SIZE - size);
    return true;
}

static bool has_host_bits(const unsigned char *address, unsigned size, unsigned prefix)
{
    for (unsigned i = prefix / 8; i < size; i++)
        if (address[i] & (i == prefix / 8 ? 0xff >> prefix % 8 : 0xff))
            return true;
    return false;
}

static ptrdiff_t encode_address(unsigned char *out, const char *text, size_t length, bool is_cidr)
{
    const char *slash = memchr(text, '/', length);
    span address = {text, slash ? slash : text + length}, rest = {address.end, text + length};
    bool is_ipv6 = memchr(text, ':', length) != NULL;
    unsigned size = is_ipv6 ? IPV6_SIZE : IPV4_SIZE, prefix = 8 * size;

    if (is_ipv6 ? !parse_ipv6(out + HEADER_SIZE, address) : !parse_ipv4(out + HEADER_SIZE, address))
        return ENCODE_DECLINED;
    if (scan_char(&rest, '/') && (!scan_decimal(&rest, &prefix, 8 * size) || rest.at != rest.end))
        return ENCODE_DECLINED;
    if (is_cidr && (!slash || has_host_bits(out + HEADER_SIZE, size, prefix)))
        return ENCODE_DECLINED;
    out[0] = is_ipv6 ? FAMILY_IPV6 : FAMILY_IPV4;
    out[1] = (unsigned char)prefix;
    out[2] = is_cidr;
    out[3] = (unsigned char)size;
    return HEADER_SIZE + (ptrdiff_t)size;
}

/* Pairs of digits, with colons, hyphens or nothing between them. */
static ptrdiff_t encode_hardware_address(char *out, const char *text, size_t length, int size)
{
    span rest = {text, text + length};
    bool is_parted = length > 2 && (text[2] == ':' || text[2] == '-');

    for (int i = 0; i < size; i++) {
        unsigned byte;

        if ((i && is_parted && !scan_char(&rest, text[2])) || scan_hex(&rest, &byte, 2) != 2)
            return ENCODE_DECLINED;
        out[i] = (char)byte;
    }
    return rest.at == rest.end ? size : ENCODE_DECLINED;
}

ptrdiff_t encode_inet(char *out, const char *text, size_t length, const type_context *context)
{
    (void)context;
    return encode_address((unsigned char *)out, text, length, false);
}

ptrdiff_t encode_cidr(char *out, const char *text, size_t length, const type_context *context)
{
    (void)context;
    return encode_address((unsigned char *)out, text, length, true);
}

ptrdiff_t encode_macaddr(char *out, const char *text, size_t length, const type_context *context)
{
    (void)context;
    return encode_hardware_address(out, text, length, 6);
}

ptrdiff_t encode_macaddr8(char *out, const char *text, size_t length, const type_context *context)
{
    (void)context;
    return encode_hardware_address(out, text, length, 8);
}
