/* The core tables. The names here are the names in the file. */
#include "profile/schema.h"

#define TEXT .refers_to = "strings"
#define DELTA .delta = true

// clang-format off
#define ROW struct run
SCHEMA_TABLE(runs, runs, TABLE_REFERENCED,
    COLUMN(started_unix_ns), COLUMN(duration), COLUMN(paused_ns), COLUMN(period_ns), COLUMN(program, TEXT),
    COLUMN(command, TEXT), COLUMN(host, TEXT), COLUMN(kernel, TEXT), COLUMN(cpu_model, TEXT), COLUMN(source, TEXT),
    COLUMN(clock, TEXT), COLUMN(arch), COLUMN(cpus), COLUMN(repeat), COLUMN(rank), COLUMN(exit_status), COLUMN(flags));
#undef ROW

#define ROW struct event
SCHEMA_TABLE(events, events, TABLE_REFERENCED,
    COLUMN(period), COLUMN(name, TEXT), COLUMN(flags));
#undef ROW

#define ROW struct module
SCHEMA_TABLE(modules, modules, TABLE_REFERENCED,
    COLUMN(size), COLUMN(modified_ns), COLUMN(name, TEXT), COLUMN(path, TEXT), COLUMN(build_id, TEXT), COLUMN(arch),
    COLUMN(kind), COLUMN(instance));
#undef ROW

#define ROW struct function
SCHEMA_TABLE(functions, functions, TABLE_REFERENCED,
    COLUMN(name, TEXT, DELTA), COLUMN(module, .refers_to = "modules"), COLUMN(file, TEXT), COLUMN(line),
    COLUMN(flags));
#undef ROW

#define ROW struct location
SCHEMA_TABLE(locations, locations, TABLE_REFERENCED,
    COLUMN(function, .refers_to = "functions", DELTA), COLUMN(file, TEXT), COLUMN(line),
    COLUMN(caller, .refers_to = "locations"));
#undef ROW

#define ROW struct frame
SCHEMA_TABLE(frames, frames, TABLE_REFERENCED,
    COLUMN(address, DELTA), COLUMN(module, .refers_to = "modules"), COLUMN(location, .refers_to = "locations", DELTA));
#undef ROW

#define ROW struct stack
SCHEMA_TABLE(stacks, stacks, TABLE_REFERENCED,
    COLUMN(parent, .refers_to = "stacks", DELTA), COLUMN(frame, .refers_to = "frames"));
#undef ROW

#define ROW struct code
SCHEMA_TABLE(codes, codes, TABLE_REFERENCED,
    COLUMN(address), COLUMN(function, .refers_to = "functions", DELTA), COLUMN(bytes, TEXT, DELTA));
#undef ROW

#define ROW struct process
SCHEMA_TABLE(processes, processes, TABLE_REFERENCED,
    COLUMN(start, DELTA), COLUMN(end, DELTA), COLUMN(run, .refers_to = "runs"), COLUMN(pid, DELTA),
    COLUMN(ppid, DELTA), COLUMN(parent, .refers_to = "processes", DELTA), COLUMN(name, TEXT), COLUMN(command, TEXT),
    COLUMN(flags));
#undef ROW

#define ROW struct thread
SCHEMA_TABLE(threads, threads, TABLE_REFERENCED,
    COLUMN(start, DELTA), COLUMN(end, DELTA), COLUMN(process, .refers_to = "processes", DELTA), COLUMN(tid, DELTA),
    COLUMN(name, TEXT));
#undef ROW

#define ROW struct tally
SCHEMA_TABLE(tallies, tallies, TABLE_KEPT,
    COLUMN(count), COLUMN(run, .refers_to = "runs"), COLUMN(name, TEXT));
#undef ROW

#define ROW struct note
SCHEMA_TABLE(notes, notes, TABLE_KEPT,
    COLUMN(run, .refers_to = "runs"), COLUMN(text, TEXT), COLUMN(level));
#undef ROW

#define ROW struct code_line
SCHEMA_TABLE(code_lines, code_lines, TABLE_STREAMED,
    COLUMN(address, DELTA), COLUMN(code, .refers_to = "codes", DELTA),
    COLUMN(location, .refers_to = "locations", DELTA));
#undef ROW

#define ROW struct code_target
SCHEMA_TABLE(code_targets, code_targets, TABLE_STREAMED,
    COLUMN(address, DELTA), COLUMN(module, .refers_to = "modules"), COLUMN(name, TEXT, DELTA));
#undef ROW

#define ROW struct source_file
SCHEMA_TABLE(source_files, source_files, TABLE_STREAMED,
    COLUMN(module, .refers_to = "modules"), COLUMN(path, TEXT), COLUMN(digest, TEXT), COLUMN(flags));
#undef ROW

#define ROW struct sample
SCHEMA_TABLE(samples, samples, TABLE_STREAMED,
    COLUMN(time, DELTA), COLUMN(thread, .refers_to = "threads"), COLUMN(stack, .refers_to = "stacks", DELTA),
    COLUMN(periods), COLUMN(cpu), COLUMN(event, .refers_to = "events"), COLUMN(flags));
#undef ROW

#define ROW struct clock
SCHEMA_TABLE(clocks, clocks, TABLE_STREAMED,
    COLUMN(time, DELTA), COLUMN(cpu_ns), COLUMN(kernel_ns), COLUMN(runnable_ns), COLUMN(switches),
    COLUMN(thread, .refers_to = "threads"));
#undef ROW

#define ROW struct count
SCHEMA_TABLE(counts, counts, TABLE_STREAMED,
    COLUMN(time, DELTA), COLUMN(total), COLUMN(thread, .refers_to = "threads"), COLUMN(event, .refers_to = "events"));
#undef ROW

#define ROW struct thread_switch
SCHEMA_TABLE(switches, switches, TABLE_STREAMED,
    COLUMN(time, DELTA), COLUMN(thread, .refers_to = "threads"), COLUMN(cpu), COLUMN(state));
#undef ROW

#define ROW struct wait
SCHEMA_TABLE(waits, waits, TABLE_STREAMED,
    COLUMN(start, DELTA), COLUMN(duration), COLUMN(thread, .refers_to = "threads"),
    COLUMN(stack, .refers_to = "stacks"), COLUMN(syscall, TEXT), COLUMN(object, TEXT),
    COLUMN(waker, .refers_to = "threads"), COLUMN(waker_stack, .refers_to = "stacks"), COLUMN(odds), COLUMN(seen), COLUMN(reason));
#undef ROW

#define ROW struct marker
SCHEMA_TABLE(markers, markers, TABLE_STREAMED,
    COLUMN(start, DELTA), COLUMN(duration), COLUMN(run, .refers_to = "runs"), COLUMN(thread, .refers_to = "threads"),
    COLUMN(name, TEXT), COLUMN(kind));
#undef ROW
// clang-format on
