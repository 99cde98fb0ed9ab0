/* point: (X,Y), or X,Y. The server reads each coordinate as it reads a float8. */
#include "formats/types/encoders.h"
#include "formats/types/scan.h"

#define COORDINATE_SIZE 8
#define POINT_SIZE 16

ptrdiff_t encode_point(char *out, const char *text, size_t length, const type_context *context)
{
    span pair = span_trimmed(text, length);

    if (scan_char(&pair, '(') && (pair.at == pair.end || *--pair.end != ')'))
        return ENCODE_DECLINED;

    const char *comma = memchr(pair.at, ',', span_length(pair));
    if (!comma ||
        encode_float8(out, pair.at, (size_t)(comma - pair.at), context) == ENCODE_DECLINED ||
        encode_float8(out + COORDINATE_SIZE, comma + 1, (size_t)(pair.end - comma - 1), context) ==
            ENCODE_DECLINED)
        return ENCODE_DECLINED;
    return POINT_SIZE;
}
