#include "loader/drill/bootstrap_user.h"

#include <string.h>

#include "formats/sql/token.h"
#include "loader/scratch/cluster.h"

#define SPARE_NAME "pghaul_drill"
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.@"

static const sql_context plain_sql;

/* pg_dumpall spells out every attribute, in one ALTER ROLE name WITH for each role. */
static void note_role(bootstrap_user *user, arena *memory, tokenizer *words)
{
    char *name = (char *)token_name(memory, token_next(words), &plain_sql);
    bool is_super = false, logs_in = false;

    if (!token_is_word(token_next(words), "WITH"))
        return;
    for (token tok = token_next(words); tok.kind != TOKEN_END; tok = token_next(words)) {
        is_super |= token_is_word(tok, "SUPERUSER");
        logs_in |= token_is_word(tok, "LOGIN");
    }
    if (is_super && logs_in && !name[strspn(name, PLAIN_CHARACTERS)])
        name_map_put(&user->able, memory, NULL, name, name);
    else if (strcmp(name, CLUSTER_SUPERUSER) == 0)
        user->is_usual_unable = true;
}

static void note_grant(bootstrap_user *user, arena *memory, tokenizer *words)
{
    token last = {0};

    for (token tok = token_next(words); tok.kind != TOKEN_END; tok = token_next(words)) {
        if (token_is_word(last, "GRANTED") && token_is_word(tok, "BY")) {
            user->grantor = token_name(memory, token_next(words), &plain_sql);
            return;
        }
        last = tok;
    }
}

void bootstrap_user_note(bootstrap_user *user, arena *memory, const step *st)
{
    tokenizer words = tokenizer_start(st->text, st->length, &plain_sql);
    token first = token_next(&words);

    if (token_is_word(first, "ALTER") && token_is_word(token_next(&words), "ROLE"))
        note_role(user, memory, &words);
    else if (token_is_word(first, "GRANT") && !user->grantor)
        note_grant(user, memory, &words);
}

const char *bootstrap_user_name(const bootstrap_user *user)
{
    if (user->grantor && name_map_get(&user->able, NULL, user->grantor))
        return user->grantor;
    return user->is_usual_unable ? SPARE_NAME : CLUSTER_SUPERUSER;
}
