#include "collect/perf/record.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/cursor.h"

enum {
    BUILD_ID_ROOM = 20,
    BRANCH_COUNTERS = 1 << 19, /* PERF_SAMPLE_BRANCH_COUNTERS, which older headers lack. */
};

static u64 optional_u64(struct cursor *cursor, u64 present)
{
    return present ? cursor_u64(cursor) : 0;
}

static struct bytes take_words(struct cursor *cursor, u64 count)
{
    return cursor_bytes(cursor, count > UINT32_MAX ? UINT64_MAX : count * sizeof(u64));
}

static void parse_task(struct cursor *cursor, struct raw_event *raw)
{
    raw->pid = cursor_u32(cursor);
    raw->tid = cursor_u32(cursor);
}

/* The fields that follow every record but a sample. */
static bool parse_trailer(const struct perf_event_attr *attr, struct cursor *body, struct perf_record *record)
{
    u64 fields = attr->sample_type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                      PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
    size_t size = attr->sample_id_all ? (size_t)__builtin_popcountll(fields) * sizeof(u64) : 0;
    if (size > cursor_left(body))
        return false;
    if (!size)
        return true;
    body->end -= size;
    struct cursor trailer = cursor_over((struct bytes){body->end, size});
    if (fields & PERF_SAMPLE_TID)
        parse_task(&trailer, &record->raw);
    record->raw.time = optional_u64(&trailer, fields & PERF_SAMPLE_TIME);
    record->id = optional_u64(&trailer, fields & PERF_SAMPLE_ID);
    optional_u64(&trailer, fields & PERF_SAMPLE_STREAM_ID);
    record->raw.cpu = (u32)optional_u64(&trailer, fields & PERF_SAMPLE_CPU);
    if (fields & PERF_SAMPLE_IDENTIFIER)
        record->id = cursor_u64(&trailer);
    return true;
}

/* Of a group, the count is the leader's. */
static void parse_count(u64 format, struct cursor *cursor, struct perf_record *record)
{
    struct perf_count *count = &record->count;
    u64 first = cursor_u64(cursor);
    count->enabled_ns = optional_u64(cursor, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
    count->running_ns = optional_u64(cursor, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    u64 extras = (u64)__builtin_popcountll(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
    if (format & PERF_FORMAT_GROUP) {
        record->group = take_words(cursor, min_u64(first, UINT32_MAX) * (1 + extras));
        struct cursor members = cursor_over(record->group);
        count->value = cursor_u64(&members);
    } else {
        count->value = first;
        take_words(cursor, extras);
    }
}

/* A call chain is runs of addresses, each led by a marker that says whose they are. */
static void split_chain(struct bytes chain, struct raw_stack *stack)
{
    const u64 *entries = (const u64 *)chain.data;
    size_t count = chain.size / sizeof(u64);
    for (size_t at = 0; at < count;) {
        u64 context = entries[at++];
        size_t start = at;
        while (at < count && entries[at] < (u64)PERF_CONTEXT_MAX)
            at++;
        if (context == (u64)PERF_CONTEXT_KERNEL) {
            stack->kernel_chain = entries + start;
            stack->kernel_depth = (u32)(at - start);
        } else if (context == (u64)PERF_CONTEXT_USER) {
            stack->user_chain = entries + start;
            stack->user_depth = (u32)(at - start);
        }
    }
}

static void parse_user_state(const struct perf_event_attr *attr, enum arch arch, struct cursor *cursor,
                             struct perf_record *record)
{
    struct raw_stack *stack = &record->raw.sample.stack;
    u64 abi = optional_u64(cursor, attr->sample_type & PERF_SAMPLE_REGS_USER);
    struct bytes values = take_words(cursor, abi ? (u64)__builtin_popcountll(attr->sample_regs_user) : 0);
    if (values.size) {
        registers_from_perf(&record->registers, arch, attr->sample_regs_user, (const u64 *)values.data);
        stack->registers = &record->registers;
    }
    struct bytes copy = cursor_bytes(cursor, optional_u64(cursor, attr->sample_type & PERF_SAMPLE_STACK_USER));
    copy.size = min_u64(copy.size, optional_u64(cursor, copy.size));
    if (stack->registers && abi == PERF_SAMPLE_REGS_ABI_64)
        stack->copy = (struct stack_copy){record->registers.value[arch_facts(arch)->sp], copy};
}

static void parse_sample(const struct perf_event_attr *attr, enum arch arch, struct cursor *cursor,
                         struct perf_record *record)
{
    u64 fields = attr->sample_type;
    struct raw_event *raw = &record->raw;
    struct raw_stack *stack = &raw->sample.stack;
    record->id = optional_u64(cursor, fields & PERF_SAMPLE_IDENTIFIER);
    record->address = optional_u64(cursor, fields & PERF_SAMPLE_IP);
    if (fields & PERF_SAMPLE_TID)
        parse_task(cursor, raw);
    raw->time = optional_u64(cursor, fields & PERF_SAMPLE_TIME);
    optional_u64(cursor, fields & PERF_SAMPLE_ADDR);
    if (fields & PERF_SAMPLE_ID)
        record->id = cursor_u64(cursor);
    optional_u64(cursor, fields & PERF_SAMPLE_STREAM_ID);
    raw->cpu = (u32)optional_u64(cursor, fields & PERF_SAMPLE_CPU);
    record->period = optional_u64(cursor, fields & PERF_SAMPLE_PERIOD);
    if (fields & PERF_SAMPLE_READ)
        parse_count(attr->read_format, cursor, record);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        split_chain(take_words(cursor, cursor_u64(cursor)), stack);
    if (fields & PERF_SAMPLE_RAW)
        cursor_bytes(cursor, (((u64)cursor_u32(cursor) + sizeof(u32) + 7) & ~UINT64_C(7)) - sizeof(u32));
    if (fields & PERF_SAMPLE_BRANCH_STACK) {
        u64 branches = min_u64(cursor_u64(cursor), UINT32_MAX);
        optional_u64(cursor, attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX);
        take_words(cursor, branches * (attr->branch_sample_type & BRANCH_COUNTERS ? 4 : 3));
    }
    parse_user_state(attr, arch, cursor, record);

    bool in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
    if (in_kernel && !stack->kernel_depth) {
        /* Skid can carry a sample of user space into the kernel, whose address is then withheld. */
        stack->in_hidden_kernel = attr->exclude_kernel || !record->address;
        stack->kernel_chain = &record->address;
        stack->kernel_depth = !stack->in_hidden_kernel;
    } else if (!in_kernel && !stack->registers && !stack->user_depth) {
        stack->user_chain = &record->address;
        stack->user_depth = 1;
    }
    raw->kind = RAW_SAMPLE;
    raw->sample.periods = 1;
    raw->sample.flags = in_kernel ? SAMPLE_KERNEL : 0;
}

static bool parse_map(struct cursor *cursor, struct perf_record *record)
{
    struct raw_map *map = &record->raw.map;
    record->raw.kind = RAW_MAP;
    parse_task(cursor, &record->raw);
    map->file.start = cursor_u64(cursor);
    map->file.end = map->file.start + cursor_u64(cursor);
    map->file_offset = cursor_u64(cursor);
    bool executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
    if (record->type == PERF_RECORD_MMAP2) {
        if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
            u8 size = (u8)cursor_u32(cursor);
            map->file.build_id = cursor_bytes(cursor, BUILD_ID_ROOM);
            map->file.build_id.size = min_u64(size, map->file.build_id.size);
        } else {
            u32 major_number = cursor_u32(cursor);
            map->file.device = makedev(major_number, cursor_u32(cursor));
            map->file.inode = cursor_u64(cursor);
            map->file.generation = cursor_u64(cursor);
        }
        executable = cursor_u32(cursor) & PROT_EXEC;
        cursor_u32(cursor);
    }
    map->file.path = cursor_text(cursor);
    if (strcmp(map->file.path, "//anon") == 0)
        map->file.path = "";
    return executable && map->file.end > map->file.start;
}

static void parse_birth_or_death(struct cursor *cursor, struct perf_record *record)
{
    struct raw_event *raw = &record->raw;
    raw->kind = record->type == PERF_RECORD_FORK ? RAW_TASK : RAW_EXIT;
    raw->pid = cursor_u32(cursor);
    raw->task.parent_pid = cursor_u32(cursor);
    raw->tid = cursor_u32(cursor);
    raw->task.parent_tid = cursor_u32(cursor);
    raw->time = cursor_u64(cursor);
}

/* Returns whether the record is a raw event. */
static bool parse_side_band(const struct perf_event_attr *attr, struct cursor *cursor, struct perf_record *record)
{
    struct raw_event *raw = &record->raw;
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return parse_map(cursor, record);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        parse_birth_or_death(cursor, record);
        return true;
    case PERF_RECORD_COMM:
        parse_task(cursor, raw);
        raw->kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? RAW_EXEC : RAW_NAME;
        *(raw->kind == RAW_EXEC ? &raw->exec.name : &raw->name) = cursor_text(cursor);
        return true;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        raw->kind = RAW_SWITCH;
        if (record->misc & PERF_RECORD_MISC_SWITCH_OUT)
            raw->state = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STATE_RUNNABLE : STATE_BLOCKED;
        return true;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        optional_u64(cursor, record->type == PERF_RECORD_LOST);
        raw->kind = RAW_LOST;
        raw->lost = (struct raw_lost){.since = raw->time, .records = cursor_u64(cursor)};
        return true;
    case PERF_RECORD_READ:
        parse_task(cursor, raw);
        parse_count(attr->read_format, cursor, record);
        return false;
    default:
        return false;
    }
}

bool perf_record_parse(const struct perf_event_attr *attr, enum arch arch, struct bytes bytes,
                       struct perf_record *record)
{
    struct cursor cursor = cursor_over(bytes);
    memset(record, 0, offsetof(struct perf_record, registers));
    record->type = cursor_u32(&cursor);
    record->misc = cursor_u16(&cursor);
    cursor_u16(&cursor);
    if (record->type == PERF_RECORD_SAMPLE) {
        parse_sample(attr, arch, &cursor, record);
        record->is_raw = true;
    } else if (parse_trailer(attr, &cursor, record)) {
        record->is_raw = parse_side_band(attr, &cursor, record);
    } else {
        return false;
    }
    return !cursor.failed;
}
