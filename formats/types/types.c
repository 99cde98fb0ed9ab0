#include "formats/types/types.h"

#include <string.h>

#include "formats/base/bytes.h"
#include "formats/types/encoders.h"

/* A built-in type has the same OID in every version and database. Any other is found by name. */
static const struct {
    uint32_t oid;
    type_codec codec;
    const char *extension, *name;
} known_types[] = {
    {.oid = 16, .codec.encode = encode_bool},
    {.oid = 17, .codec.encode = encode_bytea},
    {.oid = 18, .codec.encode = encode_char},
    {.oid = 19, .codec.encode = encode_name},
    {.oid = 20, .codec.encode = encode_int8},
    {.oid = 21, .codec.encode = encode_int2},
    {.oid = 23, .codec.encode = encode_int4},
    {.oid = 25, .codec.encode = encode_text},
    {.oid = 26, .codec.encode = encode_oid},
    {.oid = 114, .codec.encode = encode_text}, /* json */
    {.oid = 650, .codec.encode = encode_cidr},
    {.oid = 700, .codec.encode = encode_float4},
    {.oid = 701, .codec.encode = encode_float8},
    {.oid = 774, .codec.encode = encode_macaddr8},
    {.oid = 829, .codec.encode = encode_macaddr},
    {.oid = 869, .codec.encode = encode_inet},
    {.oid = 1042, .codec.encode = encode_bpchar},
    {.oid = 1043, .codec.encode = encode_text}, /* varchar */
    {.oid = 1082, .codec.encode = encode_date},
    {.oid = 1083, .codec.encode = encode_time},
    {.oid = 1114, .codec.encode = encode_timestamp},
    {.oid = 1184, .codec.encode = encode_timestamptz},
    {.oid = 1186, .codec.encode = encode_interval},
    {.oid = 1266, .codec.encode = encode_timetz},
    {.oid = 1560, .codec.encode = encode_bit},
    {.oid = 1562, .codec.encode = encode_varbit},
    {.oid = 1700, .codec.encode = encode_numeric},
    {.oid = 2950, .codec.encode = encode_uuid},
    {.oid = 3802, .codec.encode = encode_jsonb},
};

type_codec type_find_codec(const type_identity *type)
{
    if (type->is_like_text)
        return (type_codec){.encode = encode_text};
    for (size_t i = 0; i < COUNT_OF(known_types); i++) {
        const char *extension = known_types[i].extension;

        if (extension ? type->extension && strcmp(extension, type->extension) == 0 &&
                            strcmp(known_types[i].name, type->name) == 0
                      : known_types[i].oid == type->oid)
            return known_types[i].codec;
    }
    return (type_codec){0};
}

type_encoder type_find_encoder(uint32_t oid)
{
    return type_find_codec(&(type_identity){.oid = oid}).encode;
}

type_family type_find_family(uint32_t oid)
{
    type_encoder encode = type_find_encoder(oid);

    if (encode == encode_int2 || encode == encode_int4 || encode == encode_int8)
        return FAMILY_INTEGER;
    if (encode == encode_float4 || encode == encode_float8 || encode == encode_numeric)
        return FAMILY_FRACTIONAL;
    if (encode == encode_date || encode == encode_timestamp || encode == encode_timestamptz)
        return FAMILY_DATE;
    return FAMILY_OTHER;
}
