#include "query/processes.h"

#include <ctype.h>

#include "query/cells.h"
#include "query/groups.h"

struct process_row {
    u64 self, total;
    u32 first_child, next_sibling, depth;
    bool shown;
};

const char *process_command(const struct profile *profile, const struct process *process)
{
    return profile_text(profile, process->command ? process->command : process->name);
}

#define SHORT_COMMAND 50

static bool is_input_file(const char *word, const char *previous)
{
    static const char *const options[] = {
        "-o",  "-dumpbase", "-dumpbase-ext",    "-dumpdir", "-MD",     "-MMD",           "-MF",
        "-MT", "-MQ",       "-dependency-file", "-include", "-plugin", "-dynamic-linker"};
    const char *extension = strrchr(basename(word), '.');
    if (*word == '-' || !extension || !isalpha((u8)extension[1]) || strchr(word, '=') || strncmp(word, "/usr/", 5) == 0)
        return false;
    for (size_t at = 0; at < COUNT_OF(options); at++)
        if (strcmp(previous, options[at]) == 0)
            return false;
    return true;
}

char *command_in_brief(const char *command)
{
    size_t first = strcspn(command, " ");
    const char *slash = *command == '/' ? memrchr(command, '/', first) : NULL;
    const char *start = slash ? slash + 1 : command;
    AUTO(free) char *words = text_copy(start);
    char *rest = words, *previous = strsep(&rest, " ");
    if (strlen(start) <= SHORT_COMMAND || strpbrk(previous, "'\""))
        return text_copy(start);
    AUTO(free) char *brief = text_format("%s ...", previous);
    size_t bare = strlen(brief);
    for (char *word; strlen(brief) < 2 * (size_t)SHORT_COMMAND && (word = strsep(&rest, " ")); previous = word) {
        if (!is_input_file(word, previous) || strstr(brief + bare, basename(word)))
            continue;
        AUTO(free) char *shorter = brief;
        brief = text_format("%s %s", shorter, strlen(word) > SHORT_COMMAND / 2 ? basename(word) : word);
    }
    return strlen(brief) > bare ? TAKE(brief) : text_copy(start);
}

char *process_in_brief(const struct profile *profile, const struct process *process)
{
    bool inherited = process->command && process->command == profile->processes.items[process->parent].command;
    if (inherited && !(process->flags & PROCESS_EXECED))
        return text_format("%s (forked)", profile_text(profile, process->name));
    return command_in_brief(process_command(profile, process));
}

/* In a tree, the ancestors of what is selected are shown too. */
static struct process_row *add_up_processes(const struct selection *selection, bool tree)
{
    const struct profile *profile = selection->profile;
    struct process_row *rows = NEW_ARRAY(struct process_row, profile->processes.count);
    AUTO(free) u64 *weights = selection_by_thread(selection, 0);
    vec_each (span, &selection->spans) {
        const struct thread *thread = &profile->threads.items[span->thread];
        rows[thread->process].shown |= !selection->stacks && thread->start < span->end && thread->end >= span->start;
    }
    for (u32 thread = 1; thread < profile->threads.count; thread++)
        rows[profile->threads.items[thread].process].self += weights[thread];
    for (size_t id = profile->processes.count; --id;) {
        struct process_row *row = &rows[id], *parent = &rows[profile->processes.items[id].parent];
        row->total += row->self;
        row->shown |= row->self > 0;
        parent->total += row->total;
        parent->shown |= tree && row->shown;
        row->next_sibling = parent->first_child;
        parent->first_child = (u32)id;
    }
    for (size_t id = 1; id < profile->processes.count; id++) {
        const struct process *process = &profile->processes.items[id];
        rows[id].depth = process->parent ? rows[process->parent].depth + 1 : 0;
    }
    return rows;
}

/* Gives the moment between a fork and its exec to the program that follows. */
static void fold_forks(const struct profile *profile, struct process_row *rows)
{
    AUTO(free) bool *runs = find_program_runs(profile);
    for (size_t id = 1; id < profile->processes.count; id++) {
        u32 parent = profile->processes.items[id].parent;
        struct process_row *row = &rows[id], *fork = &rows[parent];
        if (parent && !runs[parent] && row->shown && fork->first_child == id && !row->next_sibling &&
            fork->self < NS_PER_MS) {
            row->self += fork->self;
            row->total += fork->self;
            fork->shown = false;
        }
        row->depth = parent ? fork->depth + fork->shown : 0;
    }
}

static void add_process(struct table *table, const struct profile *profile, const struct process_row *rows, u32 id)
{
    const struct process *process = &profile->processes.items[id];
    if (!rows[id].shown)
        return;
    table_add_integer(table, process->pid);
    table_add_integer(table, process->ppid);
    table_add_text(table, process_command(profile, process));
    table_add_integer(table, (i64)process->start);
    table_add_integer(table, (i64)excess(process->end, process->start));
    table_add_integer(table, (i64)rows[id].self);
    table_add_integer(table, (i64)rows[id].total);
    AUTO(free) char *brief = process_in_brief(profile, process);
    table_add_text(table, table_keep(table, "%s", brief));
    if (table->tree)
        table_add_integer(table, rows[id].depth);
}

static struct table *list_processes(const struct selection *selection, bool tree, bool folded)
{
    const struct column columns[] = {
        {"pid", COLUMN_ID, "PID", false},
        {"ppid", COLUMN_ID, NULL, false},
        {"command", COLUMN_TEXT, NULL, false},
        {"start_s", COLUMN_SECONDS, "Start", false},
        {"elapsed_s", COLUMN_SECONDS, "Elapsed", false},
        {"self_s", COLUMN_SECONDS, "Self", !tree},
        {"total_s", COLUMN_SECONDS, "Total", tree},
        {"brief", COLUMN_TEXT, "Command", false},
        {"depth", COLUMN_ID, "Depth", false},
    };
    const struct profile *profile = selection->profile;
    AUTO(free) struct process_row *rows = add_up_processes(selection, tree);
    if (folded)
        fold_forks(profile, rows);
    struct table *table = table_new();
    vec_append(&table->columns, columns, COUNT_OF(columns) - !tree);
    table->tree = tree;
    table->whole = (i64)rows[0].total;
    for (u32 id = rows[0].first_child; id;) {
        add_process(table, profile, rows, id);
        u32 next = rows[id].first_child;
        for (; !next && id; id = profile->processes.items[id].parent)
            next = rows[id].next_sibling;
        id = next;
    }
    table_sort_by(table, table_find_column(table, tree ? "start_s" : "self_s"), tree);
    note_selection(table, selection);
    return table;
}

struct table *query_processes(const struct selection *selection, bool tree)
{
    return list_processes(selection, tree, false);
}

struct table *query_commands(const struct selection *selection, bool tree)
{
    return list_processes(selection, tree, true);
}
