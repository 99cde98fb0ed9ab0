#include "loader/verify/kinds.h"

#include <string.h>

#include "formats/base/bytes.h"

#define PLAIN(name, catalog) PLACE_DATABASE, .query = "SELECT '', '', " name " FROM " catalog

#define IN_SCHEMA(name, catalog, schema)                                                           \
    PLACE_SCHEMA, .query = "SELECT nspname, '', " name " FROM " catalog                            \
                           " x JOIN pg_namespace n ON n.oid = " schema

#define ON_TABLE(columns, catalog, table)                                                          \
    PLACE_TABLE, .query = "SELECT nspname, relname, " columns " FROM " catalog                     \
                          " x JOIN pg_class c ON c.oid = " table                                   \
                          " JOIN pg_namespace n ON n.oid = relnamespace"

#define RELATION(test) IN_SCHEMA("relname", "pg_class", "relnamespace") " WHERE " test

/* What came with an extension or a range type must not stand in for an overload that is missing. */
#define STANDS_ALONE(catalog)                                                                      \
    " WHERE x.oid >= " FIRST_USER_OID " AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = "    \
    "'" catalog "'::regclass AND objid = x.oid AND deptype IN ('e', 'i'))"

#define ROUTINE(test)                                                                              \
    IN_SCHEMA("proname || '(' || oidvectortypes(proargtypes) || ')'", "pg_proc", "pronamespace")   \
    STANDS_ALONE("pg_proc") " AND " test, .stem_end = '('

/* A foreign key of or to a partitioned table is only as valid as its copies for the partitions. */
#define IS_VALID_THROUGHOUT                                                                        \
    "x.oid NOT IN (WITH RECURSIVE bad AS ("                                                        \
    "SELECT oid, conparentid FROM pg_constraint WHERE NOT convalidated UNION "                     \
    "SELECT p.oid, p.conparentid FROM pg_constraint p JOIN bad ON p.oid = bad.conparentid) "       \
    "SELECT oid FROM bad)"

const object_kind object_kinds[] = {
    {"ACCESS METHOD", PLAIN("amname", "pg_am")},
    {"AGGREGATE", ROUTINE("prokind = 'a'")},
    {"CAST",
     PLAIN("format('CAST (%s AS %s)', castsource::regtype, casttarget::regtype)", "pg_cast x")
         STANDS_ALONE("pg_cast"),
     .stem_end = '('},
    {"COLLATION", IN_SCHEMA("collname", "pg_collation", "collnamespace")},
    {"COLUMN", ON_TABLE("attname", "pg_attribute",
                        "attrelid") " WHERE attnum > 0 AND relkind IN"
                                    " ('r', 'p', 'f') AND attrelid >= " FIRST_USER_OID},
    {"CONSTRAINT", ON_TABLE("conname, " IS_VALID_THROUGHOUT, "pg_constraint", "conrelid")},
    {"CONVERSION", IN_SCHEMA("conname", "pg_conversion", "connamespace")},
    {"DATABASE", PLAIN("datname", "pg_database")},
    {"DEFAULT", ON_TABLE("attname", "pg_attribute", "attrelid") " WHERE atthasdef"},
    {"DOMAIN", IN_SCHEMA("typname", "pg_type", "typnamespace") " WHERE typtype = 'd'"},
    {"DOMAIN CONSTRAINT", PLACE_TABLE,
     .query = "SELECT nspname, typname, conname, convalidated FROM pg_constraint"
              " JOIN pg_type t ON t.oid = contypid JOIN pg_namespace n ON n.oid = typnamespace"},
    {"EVENT TRIGGER", PLAIN("evtname", "pg_event_trigger")},
    {"EXTENSION", PLAIN("extname", "pg_extension")},
    {"FOREIGN DATA WRAPPER", PLAIN("fdwname", "pg_foreign_data_wrapper")},
    {"FOREIGN TABLE", RELATION("relkind = 'f'")},
    {"FUNCTION", ROUTINE("prokind IN ('f', 'w')")},
    {"INDEX", IN_SCHEMA("relname, indisvalid AND indisready, (SELECT count(*) FROM pg_inherits"
                        " WHERE inhparent = indrelid AND relkind = 'I')",
                        "pg_class", "relnamespace") " JOIN pg_index ON indexrelid = x.oid"},
    {"INDEX ATTACH", RELATION("relispartition AND relkind IN ('i', 'I')")},
    {"INDEX ON TABLE",
     ON_TABLE("(SELECT relname FROM pg_class WHERE oid = indexrelid)", "pg_index", "indrelid")},
    {"MATERIALIZED VIEW", RELATION("relkind = 'm'")},
    {"OPERATOR",
     IN_SCHEMA("oprname", "pg_operator", "oprnamespace")
         STANDS_ALONE("pg_operator") " AND oprcode::oid <> 0",
     .has_namesakes = true},
    {"OPERATOR CLASS", IN_SCHEMA("opcname", "pg_opclass", "opcnamespace"), .has_namesakes = true},
    {"OPERATOR FAMILY", IN_SCHEMA("opfname", "pg_opfamily", "opfnamespace"), .has_namesakes = true},
    {"POLICY", ON_TABLE("polname", "pg_policy", "polrelid")},
    {"PROCEDURAL LANGUAGE", PLAIN("lanname", "pg_language")},
    {"PROCEDURE", ROUTINE("prokind = 'p'")},
    {"PUBLICATION", PLAIN("pubname", "pg_publication")},
    {"PUBLICATION TABLE", ON_TABLE("pubname", "pg_publication_rel",
                                   "prrelid") " JOIN pg_publication p ON p.oid = prpubid"},
    {"PUBLICATION TABLES IN SCHEMA",
     IN_SCHEMA("pubname", "pg_publication_namespace",
               "pnnspid") " JOIN pg_publication p ON p.oid = pnpubid",
     .since = 150000},
    {"ROLE", PLAIN("rolname", "pg_roles")},
    {"ROW SECURITY", RELATION("relrowsecurity")},
    {"RULE", ON_TABLE("rulename", "pg_rewrite", "ev_class")},
    {"SCHEMA", PLAIN("nspname", "pg_namespace")},
    {"SEQUENCE", RELATION("relkind = 'S'")},
    {"SERVER", PLAIN("srvname", "pg_foreign_server")},
    {"SHELL TYPE", IN_SCHEMA("typname", "pg_type", "typnamespace")},
    {"STATISTICS", IN_SCHEMA("stxname", "pg_statistic_ext", "stxnamespace")},
    {"SUBSCRIPTION", PLAIN("subname", "pg_subscription") " JOIN pg_database d ON d.oid = subdbid"
                                                         " WHERE datname = current_database()"},
    {"TABLE", RELATION("relkind IN ('r', 'p')")},
    {"TABLE ATTACH", RELATION("relispartition AND relkind IN ('r', 'p', 'f')")},
    {"TABLESPACE", PLAIN("spcname", "pg_tablespace")},
    {"TEXT SEARCH CONFIGURATION", IN_SCHEMA("cfgname", "pg_ts_config", "cfgnamespace")},
    {"TEXT SEARCH DICTIONARY", IN_SCHEMA("dictname", "pg_ts_dict", "dictnamespace")},
    {"TEXT SEARCH PARSER", IN_SCHEMA("prsname", "pg_ts_parser", "prsnamespace")},
    {"TEXT SEARCH TEMPLATE", IN_SCHEMA("tmplname", "pg_ts_template", "tmplnamespace")},
    {"TRANSFORM",
     PLAIN("format('TRANSFORM FOR %s LANGUAGE %s', trftype::regtype, lanname)",
           "pg_transform x JOIN pg_language l ON l.oid = trflang") STANDS_ALONE("pg_transform"),
     .stem_end = ' '},
    {"TRIGGER", ON_TABLE("tgname", "pg_trigger", "tgrelid")},
    {"TYPE", IN_SCHEMA("typname", "pg_type", "typnamespace") " WHERE typisdefined"},
    {"USER MAPPING",
     PLAIN("format('USER MAPPING %s SERVER %s', usename, srvname)", "pg_user_mappings"),
     .stem_end = ' '},
    {"VIEW", RELATION("relkind = 'v'")},
};

const size_t object_kind_count = COUNT_OF(object_kinds);

const object_kind *object_kind_find(const char *type)
{
    for (size_t i = 0; i < object_kind_count; i++)
        if (strcmp(object_kinds[i].type, type) == 0)
            return &object_kinds[i];
    return NULL;
}
