/*
 * Chooses the superuser that a temporary cluster is made with, for pg_dumpall's output. The dump
 * alters that role like any other, so it must be one that stays a superuser who can log in. From
 * PostgreSQL 16 it must also be the source's first one, who alone grants roles without ADMIN.
 */
#ifndef PGHAUL_DRILL_BOOTSTRAP_USER_H
#define PGHAUL_DRILL_BOOTSTRAP_USER_H

#include "formats/base/name_map.h"
#include "formats/dump/dump.h"

/* Zero it to begin. What it holds lives in the arena, which the caller checks. */
typedef struct bootstrap_user {
    name_map able;       /* the superusers who can log in */
    const char *grantor; /* of the first membership, before which nobody has ADMIN */
    bool is_usual_unable;
} bootstrap_user;

void bootstrap_user_note(bootstrap_user *user, arena *memory, const step *st);

/* A name that needs no quotes in a connection string. */
const char *bootstrap_user_name(const bootstrap_user *user);

#endif
