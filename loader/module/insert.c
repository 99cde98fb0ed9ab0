/*
 * Runs a COPY into an ordinary heap table with no triggers. The server's BeginCopyFrom() checks the
 * options, finds the defaults and reads the header, and its error callback writes the context line.
 * Tuples are stored a thousand at a time, as COPY's are, so the same bad row is found first.
 */
#include "loader/module/module.h"

#include "access/heapam.h"
#include "access/sysattr.h"
#include "access/xact.h"
#include "commands/progress.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "miscadmin.h"
#include "parser/parse_relation.h"
#include "pgstat.h"

#include "loader/module/decode.h"

#define BATCH_ROWS 1000
#define BATCH_BYTES ((size_t)2 * 1024 * 1024)

typedef struct table_insert {
    Relation table;
    TupleDesc description; /* a copy, since a thousand slots would each pin the table's own */
    CopyFromState copy;
    EState *executor;
    ResultRelInfo *target;
    row_decoder *decoder;
    BulkInsertState bulk;
    CommandId command;
    int options;
    bool computes_columns, has_checks;
    uint64 stored;

    int count, capacity;
    size_t bytes;
    HeapTupleData tuples[BATCH_ROWS];
    TupleTableSlot *slots[BATCH_ROWS];
} table_insert;

/* Raises COPY's error if the role may not insert into those columns. Other modules' hooks run too.
 */
static void check_rights(ParseState *parse, Relation table, List *columns)
{
    ParseNamespaceItem *item =
        addRangeTableEntryForRelation(parse, table, RowExclusiveLock, NULL, false, false);
#if PG_VERSION_NUM >= 160000
    RTEPermissionInfo *rights = item->p_perminfo;
#else
    RangeTblEntry *rights = item->p_rte;
#endif
    List *numbers = CopyGetAttnums(RelationGetDescr(table), table, columns);

    rights->requiredPerms = ACL_INSERT;
    for (int i = 0; i < list_length(numbers); i++)
        rights->insertedCols = bms_add_member(
            rights->insertedCols, list_nth_int(numbers, i) - FirstLowInvalidHeapAttributeNumber);
#if PG_VERSION_NUM >= 160000
    ExecCheckPermissions(parse->p_rtable, parse->p_rteperminfos, true);
#else
    ExecCheckRTPerms(parse->p_rtable, true);
#endif
}

static void start_executor(table_insert *insert, ParseState *parse)
{
    insert->executor = CreateExecutorState();
#if PG_VERSION_NUM >= 180000
    ExecInitRangeTable(insert->executor, parse->p_rtable, parse->p_rteperminfos,
                       bms_make_singleton(1));
#elif PG_VERSION_NUM >= 160000
    ExecInitRangeTable(insert->executor, parse->p_rtable, parse->p_rteperminfos);
#else
    ExecInitRangeTable(insert->executor, parse->p_rtable);
#endif
    insert->target = makeNode(ResultRelInfo);
    ExecInitResultRelation(insert->executor, insert->target, 1);
    ExecOpenIndices(insert->target, false);
}

static void choose_method(table_insert *insert)
{
    Relation table = insert->table;
    TupleDesc description = RelationGetDescr(table);
#if PG_VERSION_NUM >= 160000
    bool has_new_storage = table->rd_firstRelfilelocatorSubid != InvalidSubTransactionId;
#else
    bool has_new_storage = table->rd_firstRelfilenodeSubid != InvalidSubTransactionId;
#endif

    if (has_new_storage || table->rd_createSubid != InvalidSubTransactionId)
        insert->options |= TABLE_INSERT_SKIP_FSM;
    if (insert->copy->opts.freeze)
        insert->options |= TABLE_INSERT_FROZEN;

    /* A volatile default may read the table, and must find the earlier rows there. */
    insert->capacity = insert->copy->volatile_defexprs ? 1 : BATCH_ROWS;
    insert->computes_columns = description->constr && description->constr->has_generated_stored;
    insert->has_checks = description->constr && description->constr->num_check > 0;
    for (int i = 0; i < description->natts; i++)
        insert->has_checks |= TupleDescAttr(description, i)->attgenerated != '\0';
}

static void insert_index_entries(table_insert *insert)
{
    uint64 line = insert->copy->cur_lineno;

    for (int i = 0; i < insert->count; i++) {
        insert->copy->cur_lineno = insert->stored + (uint64)i + 1;
        ResetPerTupleExprContext(insert->executor);
#if PG_VERSION_NUM >= 160000
        ExecInsertIndexTuples(insert->target, insert->slots[i], insert->executor, false, false,
                              NULL, NIL, false);
#else
        ExecInsertIndexTuples(insert->target, insert->slots[i], insert->executor, false, false,
                              NULL, NIL);
#endif
    }
    insert->copy->cur_lineno = line;
}

/*
 * The heap copies a slot's tuple unless the slot owns it. The decoder's tuples may be written to,
 * so their slots are marked as owners for the length of the call. An error frees no slot's tuple.
 */
static void store_batch(table_insert *insert)
{
    uint16 borrowed = insert->computes_columns ? 0 : TTS_FLAG_SHOULDFREE;

    for (int i = 0; i < insert->count; i++)
        insert->slots[i]->tts_flags |= borrowed;
    table_multi_insert(insert->table, insert->slots, insert->count, insert->command,
                       insert->options, insert->bulk);
    for (int i = 0; i < insert->count; i++)
        insert->slots[i]->tts_flags &= (uint16)~borrowed;
    if (insert->target->ri_NumIndices > 0)
        insert_index_entries(insert);
    for (int i = 0; insert->computes_columns && i < insert->count; i++)
        ExecClearTuple(insert->slots[i]);

    insert->stored += (uint64)insert->count;
    insert->count = 0;
    insert->bytes = 0;
    decoder_release(insert->decoder);
    pgstat_progress_update_param(PROGRESS_COPY_TUPLES_PROCESSED, (int64)insert->stored);
}

static TupleTableSlot *next_slot(table_insert *insert)
{
    TupleTableSlot **slot = &insert->slots[insert->count];

    if (!*slot) {
        MemoryContext caller = MemoryContextSwitchTo(insert->executor->es_query_cxt);

        *slot = ExecAllocTableSlot(&insert->executor->es_tupleTable, insert->description,
                                   &TTSOpsHeapTuple);
        MemoryContextSwitchTo(caller);
    }
    return *slot;
}

/* Returns false at the end of the data. */
static bool add_row(table_insert *insert)
{
    HeapTuple tuple = &insert->tuples[insert->count];
    bool lacks_value;

    if (!decoder_next(tuple, &lacks_value, insert->decoder))
        return false;

    TupleTableSlot *slot = ExecStoreHeapTuple(tuple, next_slot(insert), false);
    slot->tts_tableOid = RelationGetRelid(insert->table);
    if (insert->computes_columns) {
        ExecComputeStoredGenerated(insert->target, insert->executor, slot, CMD_INSERT);
        tuple = ExecFetchSlotHeapTuple(slot, true, NULL);
    }
    if (lacks_value || insert->has_checks)
        ExecConstraints(insert->target, slot, insert->executor);
    if (insert->table->rd_rel->relispartition)
        ExecPartitionCheck(insert->target, slot, insert->executor, true);
    insert->bytes += tuple->t_len;
    insert->count++;
    return true;
}

/* All that a row or a batch allocates is in the per-tuple context. */
static void insert_rows(table_insert *insert)
{
    MemoryContext per_tuple = GetPerTupleMemoryContext(insert->executor);
    MemoryContext caller = MemoryContextSwitchTo(per_tuple);
    ErrorContextCallback callback = {
        .previous = error_context_stack, .callback = CopyFromErrorCallback, .arg = insert->copy};

    error_context_stack = &callback;
    while (add_row(insert)) {
        if (insert->count == insert->capacity || insert->bytes >= BATCH_BYTES)
            store_batch(insert);
        MemoryContextReset(per_tuple);
        CHECK_FOR_INTERRUPTS();
    }
    if (insert->count)
        store_batch(insert);
    error_context_stack = callback.previous;
    MemoryContextSwitchTo(caller);
}

uint64 copy_into_table(Relation table, const CopyStmt *statement, const char *query)
{
    ParseState *parse = make_parsestate(NULL);
    table_insert *insert = palloc0(sizeof *insert);

    parse->p_sourcetext = query;
    check_rights(parse, table, statement->attlist);
    insert->table = table;
    insert->copy = BeginCopyFrom(parse, table, NULL, NULL, false, NULL, statement->attlist,
                                 statement->options);
    insert->command = GetCurrentCommandId(true);
    start_executor(insert, parse);
    choose_method(insert);

    MemoryContext caller = MemoryContextSwitchTo(insert->executor->es_query_cxt);
    insert->description = CreateTupleDescCopyConstr(RelationGetDescr(table));
    insert->decoder = decoder_create(insert->copy, GetPerTupleExprContext(insert->executor));
    insert->bulk = GetBulkInsertState();
    insert_rows(insert);
    FreeBulkInsertState(insert->bulk);
    MemoryContextSwitchTo(caller);

    table_finish_bulk_insert(table, insert->options);
    ExecResetTupleTable(insert->executor->es_tupleTable, false);
    ExecCloseResultRelations(insert->executor);
    ExecCloseRangeTableRelations(insert->executor);
    FreeExecutorState(insert->executor);
    EndCopyFrom(insert->copy);
    free_parsestate(parse);

    uint64 stored = insert->stored;
    pfree(insert);
    return stored;
}
