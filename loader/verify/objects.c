/* Looks for a database's objects in the catalog, with one query for each kind. */
#include <string.h>

#include "formats/base/clock.h"
#include "loader/verify/private.h"

typedef struct object_search {
    verifier *v;
    expected_database *db;
    pg_conn *conn;
    arena memory;
    name_map spares; /* by stem, how many of the catalog's objects the dump hasn't accounted for */
} object_search;

static size_t *count_spares(object_search *s, const expected_object *like)
{
    const char *end = strchr(like->name, like->kind->stem_end);
    const char *key =
        expected_key(&s->v->expected, like, end ? (size_t)(end - like->name) : strlen(like->name));
    size_t *count = name_map_get(&s->spares, NULL, key);

    if (!count && (count = arena_alloc(&s->memory, 1, sizeof *count)))
        name_map_put(&s->spares, &s->memory, NULL, key, count);
    return count;
}

static void match_row(object_search *s, const object_kind *kind, const PGresult *res, int row)
{
    expected_object like = {.kind = kind,
                            .schema = PQgetvalue(res, row, 0),
                            .table = PQgetvalue(res, row, 1),
                            .name = PQgetvalue(res, row, 2)};
    expected_object *o = expected_find_object(&s->v->expected, s->db, &like);
    size_t *spares;

    while (o && o->is_found)
        o = o->namesake;
    if (o) {
        o->is_found = true;
        o->is_found_valid = PQnfields(res) > 3 && pg_get_bool(res, row, 3);
        o->partitions = PQnfields(res) > 4 ? (uint64_t)pg_get_int(res, row, 4) : 0;
    } else if (kind->stem_end && (spares = count_spares(s, &like))) {
        ++*spares;
    }
}

static int look_up(object_search *s, const object_kind *kind, error *err)
{
    const expected_object *o = s->db->first_object;
    PGresult *res;

    while (o && o->kind != kind)
        o = o->next;
    if (!o || pg_version(s->conn) < kind->since)
        return 0;
    if (pg_query(&res, s->conn, kind->query, 0, NULL, err))
        return -1;
    for (int row = 0; row < PQntuples(res); row++)
        match_row(s, kind, res, row);
    PQclear(res);
    return 0;
}

static subject subject_of(const expected_database *db, const expected_object *o)
{
    const object_kind *kind = o->kind;
    subject about = {.db = db, .type = kind->type, .schema = o->schema, .table = o->table};

    *(kind->stem_end || strcmp(kind->type, "OPERATOR") == 0 ? &about.text : &about.name) = o->name;
    /* A cast's name, and the like, begins with its type. */
    if (kind->stem_end && kind->place == PLACE_DATABASE)
        about.type = NULL;
    return about;
}

static void check_presence(object_search *s, expected_object *o)
{
    size_t *spares;

    if (o->is_implied || o->is_withdrawn ||
        (o->whole && (o->is_found || !o->whole->is_found || o->whole->is_withdrawn)))
        return;
    if (!o->is_found && o->kind->stem_end && (spares = count_spares(s, o)) && *spares) {
        --*spares;
        o->is_found = true;
    }
    s->v->objects.checked++;
    if (!o->is_found)
        finding_remark(&s->v->objects, REMARK_DIFFERS, subject_of(s->db, o), "missing");
}

/* One that is made ON ONLY a partitioned table becomes valid with its last partition's. */
static bool should_be_valid(const expected_object *index)
{
    uint64_t valid = 0;

    if (!index->is_only)
        return true;
    for (const expected_object *child = index->first_child; child; child = child->sibling)
        valid += should_be_valid(child);
    return valid >= index->partitions;
}

static void check_validity(verifier *v, const expected_database *db, const expected_object *o)
{
    const char *type = o->kind->type;
    bool is_index = strcmp(type, "INDEX") == 0;

    if (!o->is_found || o->is_key || !(is_index || strstr(type, "CONSTRAINT")))
        return;

    /* A script that attaches a partition after it has made the index needs no ATTACH for that. */
    bool is_valid = is_index ? o->is_found_valid || should_be_valid(o) : !o->is_not_valid;
    ++*(is_index ? &v->counts.indexes : &v->counts.constraints);
    v->counts.not_valid += !is_valid;
    v->validity.checked++;
    if (is_valid != o->is_found_valid)
        finding_remark(&v->validity, REMARK_DIFFERS, subject_of(db, o),
                       is_valid ? "expected valid, found not valid"
                                : "expected not valid, found valid");
}

int objects_check(verifier *v, expected_database *db, error *err)
{
    object_search s = {.v = v, .db = db};
    double started = clock_now();
    int status = db->first_object ? verifier_connect(&s.conn, v, db, err) : 0;

    for (size_t i = 0; status == 0 && i < object_kind_count; i++)
        status = look_up(&s, &object_kinds[i], err);
    for (expected_object *o = db->first_object; status == 0 && o; o = o->next) {
        check_presence(&s, o);
        check_validity(v, db, o);
    }
    if (status == 0 && (arena_check(&s.memory, err) || arena_check(&v->expected.memory, err)))
        status = -1;
    arena_free(&s.memory);
    v->objects.seconds += clock_now() - started;
    return status;
}
