#include "formats/types/types.h"

#include "formats/base/bytes.h"
#include "formats/types/encoders.h"

/* The OIDs of built-in types are the same in every version and every database. */
static const struct {
    uint32_t oid;
    type_encoder encode;
} built_in_types[] = {
    {16, encode_bool},          {17, encode_bytea},      {20, encode_int8},
    {21, encode_int2},          {23, encode_int4},       {25, encode_text},
    {26, encode_oid},           {114, encode_text}, /* json */
    {700, encode_float4},       {701, encode_float8},    {1042, encode_bpchar},
    {1043, encode_text}, /* varchar */
    {1082, encode_date},        {1083, encode_time},     {1114, encode_timestamp},
    {1184, encode_timestamptz}, {1700, encode_numeric},  {2950, encode_uuid},
    {3802, encode_jsonb},       {18, encode_char},       {19, encode_name},
    {650, encode_cidr},         {774, encode_macaddr8},  {829, encode_macaddr},
    {869, encode_inet},         {1186, encode_interval}, {1266, encode_timetz},
    {1560, encode_bit},         {1562, encode_varbit},
};

type_encoder type_find_encoder(uint32_t oid, bool is_like_text)
{
    if (is_like_text)
        return encode_text;
    for (size_t i = 0; i < COUNT_OF(built_in_types); i++) {
        if (built_in_types[i].oid == oid)
            return built_in_types[i].encode;
    }
    return NULL;
}

type_family type_find_family(uint32_t oid)
{
    type_encoder encode = type_find_encoder(oid, false);

    if (encode == encode_int2 || encode == encode_int4 || encode == encode_int8)
        return FAMILY_INTEGER;
    if (encode == encode_float4 || encode == encode_float8 || encode == encode_numeric)
        return FAMILY_FRACTIONAL;
    if (encode == encode_date || encode == encode_timestamp || encode == encode_timestamptz)
        return FAMILY_DATE;
    return FAMILY_OTHER;
}
