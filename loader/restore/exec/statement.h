/* One statement that is waiting to be run, with what is needed to account for it. */
#ifndef PGHAUL_RESTORE_EXEC_STATEMENT_H
#define PGHAUL_RESTORE_EXEC_STATEMENT_H

#include "formats/dump/dump.h"
#include "loader/ledger/ledger.h"
#include "loader/restore/exec/set_state.h"
#include "loader/restore/plan/table_state.h"

typedef enum statement_effect {
    EFFECT_NONE,
    EFFECT_CREATES, /* its table */
    EFFECT_INSERTS,
    EFFECT_COPIES,
    EFFECT_OTHER_DATA, /* a sequence's value, or a large object */
    EFFECT_ENDS_TRANSACTION,
} statement_effect;

typedef struct queued_statement {
    const char *text;
    size_t length;
    const set_state *state;
    const char *prelude; /* one SET LOCAL to run before it, or NULL */
    const char *object;  /* such as `INDEX public.orders_day`, in the dump's encoding */
    uint64_t line;
    table_state *table;
    statement_effect effect;
    span_kind work;
    struct table_data *data;      /* of a COPY */
    bool is_alone;                /* it may not share a transaction that the dump didn't ask for */
    const char *harmless;         /* an SQLSTATE that is only worth a note */
    const char *put_off_on;       /* an SQLSTATE that the leader will deal with */
    struct planned_work *planned; /* or NULL */
    bool may_define;              /* it is neither data nor the start or end of a transaction */
    bool refreshes;               /* a materialized view */
    bool is_timed;                /* even though it isn't counted */
    bool is_counted;              /* among the statements that were restored */
    bool is_quiet;                /* that note is left out */
    ledger_range range;           /* of nothing, where it isn't recorded */
    bool notes_storage;           /* a resume checks that its table is still stored where it was */

    /* Of its last attempt. */
    size_t offset, preamble;
    uint64_t stored;
    bool succeeded;
    error *failure; /* if it was put off; whoever set `put_off_on` frees it */
} queued_statement;

/* Rows are counted as rows, and what only steers the session isn't counted. */
bool queued_statement_is_counted(statement_kind kind);

/* Copies a step's statement into `memory`, which the caller checks. */
void queued_statement_from_step(queued_statement *out, arena *memory, const step *from,
                                const set_state *st);

/* Items that own their text. A zeroed list is empty. */
typedef struct statement_list {
    arena memory;
    queued_statement **items;
    size_t count, bytes;
} statement_list;

/* NULL if there is no memory. */
queued_statement *statement_list_add(statement_list *list, const step *from, const set_state *st);

/* Adds an item that the caller keeps alive. Running out of memory breaks the list's arena. */
void statement_list_link(statement_list *list, queued_statement *it);
void statement_list_clear(statement_list *list);

#endif
