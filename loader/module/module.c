/* Decides, for each COPY, whether the module or the server runs it, and tells the client. */
#include "loader/module/module.h"

#include <dlfcn.h>

#include "access/relation.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "commands/defrem.h"
#include "libpq/pqformat.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/portal.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

PG_MODULE_MAGIC;

#if PG_VERSION_NUM < 160000
PGDLLEXPORT void _PG_init(void); /* NOLINT: the server calls it by this name */
#endif

static ProcessUtility_hook_type previous_hook;
static const char *hook_obstacle; /* why no COPY may be hidden from the previous hook, or NULL */
static char *version;
static bool is_enabled = true;

static bool is_library(const char *path, const char *name)
{
    const char *file = last_dir_separator(path);

    file = file ? file + 1 : path;
    return strncmp(file, name, strlen(name)) == 0 && file[strlen(name)] == '.';
}

/* These neither route nor audit a COPY. */
static bool is_indifferent(const char *path)
{
    static const char *const names[] = {"pg_stat_statements", "auto_explain",  "pg_prewarm",
                                        "auth_delay",         "passwordcheck", "plpgsql"};

    for (size_t i = 0; i < lengthof(names); i++)
        if (is_library(path, names[i]))
            return true;
    return false;
}

/*
 * A COPY that the module runs never reaches the hooks that were installed before its own. Only the
 * last of those can be seen. Any library that was loaded before that one's may have another.
 */
static const char *find_hook_obstacle(void)
{
    Dl_info owner;

    if (!previous_hook)
        return NULL;
    if (!dladdr((void *)previous_hook, &owner) || !is_indifferent(owner.dli_fname))
        return "another library may need to see each COPY";

    Size size = EstimateLibraryStateSpace();
    char *paths = palloc(size);

    SerializeLibraryState(size, paths);
    for (const char *path = paths; *path && is_indifferent(path); path += strlen(path) + 1)
        if (is_library(path, "pg_stat_statements"))
            return NULL;
    return "another library may need to see each COPY";
}

/* Whether it is COPY table FROM STDIN (FORMAT binary), with no more than columns and FREEZE. */
static bool is_binary_copy(const Node *node, bool *freezes)
{
    const CopyStmt *copy = (const CopyStmt *)node;
    bool is_binary = false;
    ListCell *cell;

    if (!IsA(node, CopyStmt) || !copy->is_from || copy->filename || copy->whereClause)
        return false;
    foreach (cell, copy->options) {
        DefElem *option = lfirst_node(DefElem, cell);

        if (strcmp(option->defname, "format") == 0)
            is_binary = strcmp(defGetString(option), "binary") == 0;
        else if (strcmp(option->defname, "freeze") == 0)
            *freezes = defGetBoolean(option);
        else
            return false;
    }
    return is_binary;
}

static bool has_insert_triggers(const TriggerDesc *triggers)
{
    return triggers &&
           (triggers->trig_insert_before_row || triggers->trig_insert_after_row ||
            triggers->trig_insert_before_statement || triggers->trig_insert_after_statement);
}

static bool may_freeze(Relation table)
{
    InvalidateCatalogSnapshot();
    return ThereAreNoPriorRegisteredSnapshots() && ThereAreNoReadyPortals() &&
           is_new_in_subtransaction(table, GetCurrentSubTransactionId());
}

/*
 * The module's main safety: why the server has to run this COPY, or NULL. Where the server would
 * refuse it, the server is left to say so.
 */
static const char *find_obstacle(Relation table, bool freezes)
{
    if (hook_obstacle)
        return hook_obstacle;
    if (table && table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
        return "it is partitioned";
    if (!table || table->rd_rel->relkind != RELKIND_RELATION || IsSystemRelation(table))
        return "it is not an ordinary table";
    if (table->rd_tableam != GetHeapamTableAmRoutine())
        return "its access method is not heap";
    if (has_insert_triggers(table->trigdesc))
        return "it has a trigger, a foreign key or a deferrable key";
    if (check_enable_rls(RelationGetRelid(table), InvalidOid, true) == RLS_ENABLED)
        return "it has row security";
    if (XactReadOnly || IsInParallelMode() || RELATION_IS_OTHER_TEMP(table))
        return "the transaction can't write to it";
    if (freezes && !may_freeze(table))
        return "its rows can't be frozen";
    return NULL;
}

/*
 * Sends a ParameterStatus message, which costs no round trip and reaches no log. Its value is a
 * count of the session's COPYs, followed by a space and the obstacle if there is one. Clients of
 * every release read this form.
 */
static void tell_client(const char *obstacle)
{
    static unsigned count;
    StringInfoData message;

    pq_beginmessage(&message, 'S');
    pq_sendstring(&message, "pghaul.copy");
    pq_sendstring(&message,
                  psprintf("%u%s%s", ++count, obstacle ? " " : "", obstacle ? obstacle : ""));
    pq_endmessage(&message);
}

/* Like the server, it keeps the table's lock until the transaction ends. */
static bool try_copy(const CopyStmt *copy, bool freezes, const char *query, QueryCompletion *done)
{
    Relation table =
        hook_obstacle ? NULL : relation_openrv_extended(copy->relation, RowExclusiveLock, true);
    const char *obstacle = find_obstacle(table, freezes);

    tell_client(obstacle);
    if (!obstacle) {
        uint64 rows = copy_into_table(table, copy, query);

        if (done)
            SetQueryCompletion(done, CMDTAG_COPY, rows);
        CommandCounterIncrement();
    }
    if (table)
        relation_close(table, NoLock);
    return !obstacle;
}

static void process_utility(PlannedStmt *plan, const char *query, bool is_read_only,
                            ProcessUtilityContext context, ParamListInfo parameters,
                            QueryEnvironment *environment, DestReceiver *receiver,
                            QueryCompletion *done)
{
    bool freezes = false;

    if (is_enabled && context == PROCESS_UTILITY_TOPLEVEL && whereToSendOutput == DestRemote &&
        is_binary_copy(plan->utilityStmt, &freezes) &&
        try_copy((const CopyStmt *)plan->utilityStmt, freezes, query, done))
        return;
    (previous_hook ? previous_hook : standard_ProcessUtility)(
        plan, query, is_read_only, context, parameters, environment, receiver, done);
}

/* The setting comes first: a second copy of the module fails there, before it has a hook. */
void _PG_init(void) /* NOLINT: the server calls it by this name */
{
    DefineCustomStringVariable("pghaul.version", "Shows the release of pghaul's server module.",
                               NULL, &version, PGHAUL_VERSION, PGC_INTERNAL, GUC_NOT_IN_SAMPLE,
                               NULL, NULL, NULL);
    DefineCustomBoolVariable("pghaul.enabled", "Lets pghaul's server module run binary COPY.", NULL,
                             &is_enabled, true, PGC_USERSET, GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
    previous_hook = ProcessUtility_hook;
    hook_obstacle = find_hook_obstacle();
    ProcessUtility_hook = process_utility;
}
