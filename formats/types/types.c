#include "formats/types/types.h"

#include <stdlib.h>
#include <string.h>

#include "formats/base/bytes.h"
#include "formats/types/encoders.h"

/* Earlier minor versions store slack after the positions, so the value doesn't equal its text. */
static bool receives_tsvector_exactly(const type_identity *type)
{
    static const int first_releases[] = {130013, 140010, 150005, 160001};

    for (size_t i = 0; i < COUNT_OF(first_releases); i++)
        if (type->server_version / 10000 <= first_releases[i] / 10000)
            return type->server_version >= first_releases[i];
    return true;
}

/* Before 0.4.0 pgvector rounded by way of a double, and its syntax changed until 0.4.4. */
static bool reads_vector_as_float4(const type_identity *type)
{
    static const long first_release[] = {0, 4, 4};
    const char *at = type->extension_version ? type->extension_version : "";

    for (size_t i = 0; i < COUNT_OF(first_release); i++) {
        char *end;
        long part = strtol(at, &end, 10);

        if (part != first_release[i])
            return part > first_release[i];
        at = end + (*end == '.');
    }
    return true;
}

/* A built-in type has the same OID in every version and database. Any other is found by name. */
static const struct {
    uint32_t oid;
    type_codec codec;
    const char *extension, *name;
    bool (*suits)(const type_identity *type); /* NULL if the codec suits every version */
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
    {.oid = 142, .codec.append = append_xml},
    {.oid = 600, .codec.encode = encode_point},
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
    {.oid = 3614, .codec.encode = encode_tsvector, .suits = receives_tsvector_exactly},
    {.oid = 3802, .codec.encode = encode_jsonb},
    {.extension = "hstore", .name = "hstore", .codec.append = append_hstore},
    {.extension = "ltree", .name = "ltree", .codec.append = append_ltree},
    {.extension = "postgis", .name = "geography", .codec.append = append_geometry},
    {.extension = "postgis", .name = "geometry", .codec.append = append_geometry},
    {.extension = "vector", .name = "halfvec", .codec.append = append_halfvec},
    {.extension = "vector",
     .name = "vector",
     .codec.append = append_vector,
     .suits = reads_vector_as_float4},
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
            return !known_types[i].suits || known_types[i].suits(type) ? known_types[i].codec
                                                                       : (type_codec){0};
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
