/* The terminal's tables, as they are. */
#include "query/calls.h"
#include "query/diff.h"
#include "query/processes.h"
#include "query/report.h"
#include "query/threads.h"
#include "query/uarch.h"
#include "query/waits.h"
#include "server/encode.h"

static struct error *answer_report(const struct request *request, json_t **answer)
{
    enum report_by by = BY_FUNCTION;
    TRY(request_choice(request, "by", report_by_names, &by));
    AUTO(table_free) struct table *table = query_report(request->selection, by);
    return answer_table(request, table, answer);
}

static struct error *answer_threads(const struct request *request, json_t **answer)
{
    AUTO(table_free) struct table *table = query_threads(request->selection);
    return answer_table(request, table, answer);
}

static struct error *answer_waits(const struct request *request, json_t **answer)
{
    static const char *const names[] = {"function", "thread", "waker", "reason", NULL};
    enum waits_by by = WAITS_BY_FUNCTION;
    TRY(request_choice(request, "by", names, &by));
    AUTO(table_free) struct table *table = query_waits(request->selection, by);
    return answer_table(request, table, answer);
}

static struct error *answer_processes(const struct request *request, json_t **answer)
{
    AUTO(table_free) struct table *table = query_processes(request->selection, false);
    return answer_table(request, table, answer);
}

static struct error *answer_locks(const struct request *request, json_t **answer)
{
    static const char *const names[] = {"lock", "site", "holder", NULL};
    enum locks_by by = LOCKS_BY_LOCK;
    AUTO(table_free) struct table *table = NULL;
    TRY(request_choice(request, "by", names, &by));
    TRY(query_locks(request->selection, by, &table));
    return answer_table(request, table, answer);
}

static struct error *answer_lock_waits(const struct request *request, json_t **answer)
{
    AUTO(table_free) struct table *table = NULL;
    TRY(query_longest_lock_waits(request->locks, request->selection, &table));
    return answer_table(request, table, answer);
}

static struct error *answer_calls(const struct request *request, json_t **answer)
{
    AUTO(call_graph_free) struct call_graph *graph = call_graph_new(request->selection);
    AUTO(table_free) struct table *table = graph ? query_calls(graph) : table_new();
    return answer_table(request, table, answer);
}

static struct error *answer_uarch(const struct request *request, json_t **answer)
{
    AUTO(table_free) struct table *table = query_uarch(request->selection, *request_text(request, "by") ? 2 : 1);
    return answer_table(request, table, answer);
}

static struct error *answer_diff(const struct request *request, json_t **answer)
{
    AUTO(selection_free) struct selection *other = NULL;
    TRY(request_other_selection(request, &other));
    bool on_before = request->analysis == request->options->before;
    struct diff_options options = {.total = strcmp(request_text(request, "by"), "total") == 0};
    AUTO(diff_free)
    struct diff *diff =
        query_diff(on_before ? request->selection : other, on_before ? other : request->selection, options);

    /* Its rows name functions of the later recording. */
    if (on_before)
        diff->functions->functions.count = 0;
    TRY(answer_table(request, diff->functions, answer));
    json_object_set_new(*answer, "sentence", encode_text(diff->sentence));
    json_object_set_new(*answer, "basis", encode_text(diff->basis));
    json_object_set_new(*answer, "counts", encode_table(request->analysis, diff->counts, "", SIZE_MAX));
    json_object_set_new(*answer, "measures", encode_table(request->analysis, diff->measures, "", SIZE_MAX));
    return NULL;
}

ENDPOINT(report, json);
ENDPOINT(threads, json);
ENDPOINT(waits, json);
ENDPOINT(processes, json);
ENDPOINT(locks, json);
ENDPOINT(lock_waits, json);
ENDPOINT(calls, json);
ENDPOINT(uarch, json);
ENDPOINT(diff, json);
