/* The kernel's side of the bpf source: samples, switches, waits and wakers of the tasks that are followed. */
#include "collect/bpf/ring.bpf.h"
#include "collect/bpf/stack.bpf.h"

/* The kernel offers its memory-reading helpers only to programs that are compatible with the GPL. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    WAIT_BUDGETS = 4096,
    WAIT_WINDOW_SHIFT = 26, /* 67 ms */
    SAMPLES_PER_COUNTER_READING = 32,
    SHORT_KERNEL_DEPTH = 4, /* Enough to find who ended a section with interrupts off. */
    MAX_NESTING = 16,       /* Of PID namespaces, and of cgroups below the one that is followed. */
};

const volatile struct sampler_settings settings = {0};
u32 paused;

struct ring_map {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(key_size, sizeof(u32));
} sample_rings SEC(".maps"), switch_rings SEC(".maps");

/* A bit for each process id. Nothing is allocated for a task, so following one cannot fail. */
u64 followed[MAX_PID / 64];

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(u32));
    __uint(value_size, sizeof(u32));
} counters SEC(".maps");

struct cpu_state {
    struct task_id running;
    u64 samples;
    u64 tracepoint_hits[MAX_COUNTERS + 1];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct cpu_state);
} cpu_states SEC(".maps");

/* By tid. Threads that share one merely have fewer of their waits kept. */
static struct wait_budget {
    u32 window, waits;
    u32 kept_tid; /* Whose current wait was kept, and so needs its waker. */
} wait_budgets[WAIT_BUDGETS];

static __always_inline void *map_value(void *map, u32 key)
{
    return bpf_map_lookup_elem(map, &key);
}

/* As spent sees it; 0 outside its namespace. */
static __noinline u32 pid_number(struct pid *pid)
{
    u32 level = BPF_CORE_READ(pid, level);
    struct upid *numbers = __builtin_preserve_access_index(&pid->numbers[0]);
    for (u32 i = 1; i <= level && i < MAX_NESTING; i++) {
        struct upid *number = (void *)numbers + i * bpf_core_type_size(struct upid);
        if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}

static __always_inline struct task_id id_of(struct task_struct *task)
{
    if (!settings.pid_namespace)
        return (struct task_id){task->tgid, task->pid};
    return (struct task_id){pid_number(task->signal->pids[PIDTYPE_TGID]), pid_number(task->thread_pid)};
}

static __always_inline bool is_listed(u32 pid)
{
    return followed[pid / 64 % (MAX_PID / 64)] >> pid % 64 & 1;
}

static __noinline bool is_in_cgroup(struct task_struct *task)
{
    struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
    for (u32 i = 0; i < MAX_NESTING && cgroup; i++) {
        if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup)
            return true;
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
    return false;
}

static __always_inline struct task_id id_if_followed(struct task_struct *task)
{
    if (settings.whole_system && !task->pid)
        return (struct task_id){0, IDLE_TID + bpf_get_smp_processor_id()};
    struct task_id id = id_of(task);
    if (settings.whole_system || (settings.cgroup ? is_in_cgroup(task) : is_listed(id.pid)))
        return id;
    return (struct task_id){0};
}

static __noinline void write_counters(struct ring *ring, u64 ring_size, u64 time, u32 pid, u32 tid)
{
    struct counters_record *record = ring_reserve(ring, ring_size, RECORD_COUNTERS, time, (struct task_id){pid, tid});
    if (!record)
        return;
    record->cpu_ns = bpf_get_current_task_btf()->se.sum_exec_runtime;
    for (u32 i = 0; i < settings.counter_count && i < MAX_COUNTERS; i++) {
        u32 slot = i * settings.cpu_count + bpf_get_smp_processor_id();
        if (settings.untimed_counters) {
            i64 value = bpf_perf_event_read(&counters, slot);
            record->values[i] = (struct counter_value){.value = value < 0 ? 0 : value};
        } else {
            bpf_perf_event_read_value(&counters, slot, (void *)&record->values[i], sizeof record->values[i]);
        }
    }
    ring_commit(ring, ring_size, &record->header,
                sizeof *record - (MAX_COUNTERS - settings.counter_count) * sizeof record->values[0]);
}

/* Stacks leave an eighth of the ring free, so that when spent falls behind only callers are lost, not time. */
static __always_inline u64 room_for_stack(const struct ring *ring, u64 size)
{
    u64 room = ring_room(ring, size);
    return room > size / 8 ? room - size / 8 : 0;
}

/* `due` is when a timer should have fired, or 0. `pc` may be unknown, and is then taken to be the kernel's. */
static __always_inline void write_sample(void *context, u64 event, u64 pc, u64 link, u64 due)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_id id = id_if_followed(task);
    struct ring *ring = map_value(&sample_rings, bpf_get_smp_processor_id());
    struct cpu_state *cpu = map_value(&cpu_states, 0);
    if (!id.tid || paused || !ring || !cpu)
        return;
    u64 now = bpf_ktime_get_ns(), size = settings.sample_ring_size;
    if (settings.counter_count && ++cpu->samples % SAMPLES_PER_COUNTER_READING == 0)
        write_counters(ring, size, now, id.pid, id.tid);
    struct sample_record *record = ring_reserve(ring, size, RECORD_SAMPLE, now, id);
    if (!record)
        return;
    record->cpu_ns = task->se.sum_exec_runtime;
    record->late_ns = due && now > due ? now - due : 0;
    record->event = event;
    record->link = link;
    bool in_kernel = is_kernel_address(pc);
    if (in_kernel && due)
        bpf_probe_read_kernel(record->code_before, sizeof record->code_before, (u8 *)pc - sizeof record->code_before);
    u64 extra =
        capture_stack(&record->stack, (struct stack_request){
                                          .context = in_kernel ? context : NULL,
                                          .kernel_depth = settings.stacks ? MAX_KERNEL_DEPTH : SHORT_KERNEL_DEPTH,
                                          .user = settings.stacks || !in_kernel,
                                          .user_bytes = settings.stacks,
                                          .limit = MAX_STACK_BYTES,
                                          .room = room_for_stack(ring, size),
                                      });
    if (!in_kernel && !settings.stacks)
        record->stack.registers[WORD_PC] = pc; /* A precise event's is older than the task's. */
    ring_commit(ring, size, &record->header, sizeof *record + extra);
}

SEC("perf_event")
int on_sample(u64 *registers)
{
    u64 event = bpf_get_attach_cookie(registers);
    struct bpf_perf_event_data_kern *behind = (void *)registers;
    u64 due = settings.timer && !event ? BPF_CORE_READ(behind, event, hw.hrtimer._softexpires) : 0;
#ifdef __TARGET_ARCH_arm64
    write_sample(registers, event, registers[WORD_PC], registers[30], due);
#else
    write_sample(registers, event, registers[WORD_PC], 0, due);
#endif
    return 0;
}

/* Runs at every hit, so it keeps the period itself. */
SEC("tracepoint")
int on_tracepoint(void *context)
{
    u64 event = bpf_get_attach_cookie(context);
    struct cpu_state *cpu = map_value(&cpu_states, 0);
    if (cpu && event <= MAX_COUNTERS && ++cpu->tracepoint_hits[event] >= settings.tracepoint_periods[event]) {
        cpu->tracepoint_hits[event] = 0;
        write_sample(context, event, ~0ULL, 0, 0);
    }
    return 1; /* Lets the hit be counted. */
}

/* The odds against keeping this wait, or 0 to drop it. They double with the number of waits in the window. */
static __always_inline u32 draw_wait(struct wait_budget *budget, u64 now)
{
    u32 window = now >> WAIT_WINDOW_SHIFT;
    budget->waits = budget->window == window ? budget->waits + 1 : 0;
    budget->window = window;
    u32 odds = budget->waits / settings.free_waits;
    odds |= odds >> 1;
    odds |= odds >> 2;
    odds |= odds >> 4;
    odds |= odds >> 8;
    return odds && bpf_get_prandom_u32() & odds ? 0 : odds + 1;
}

/* The first argument may or may not be a descriptor. spent knows which calls take one. */
static __always_inline void describe_file(struct wait_record *record, struct task_struct *task)
{
    u32 fd = record->stack.registers[WORD_ARGUMENT_0];
    struct file *file = NULL;
    if (fd < task->files->fdt->max_fds)
        bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(task, files, fdt, fd) + fd);
    record->file_mode = 0;
    if (!file)
        return;
    record->file_mode = BPF_CORE_READ(file, f_inode, i_mode);
    record->file_inode = BPF_CORE_READ(file, f_inode, i_ino);
    bpf_probe_read_kernel_str(record->file_name, sizeof record->file_name,
                              BPF_CORE_READ(file, f_path.dentry, d_name.name));
}

static __always_inline void write_wait(struct ring *ring, struct task_struct *task, struct task_id id, u32 state,
                                       u64 now)
{
    struct wait_budget *budget = &wait_budgets[id.tid % WAIT_BUDGETS];
    u64 size = settings.switch_ring_size, room = room_for_stack(ring, size);
    u32 odds = room < size / 2 ? 0 : draw_wait(budget, now);
    budget->kept_tid = odds ? id.tid : 0;
    struct wait_record *record = odds ? ring_reserve(ring, size, RECORD_WAIT, now, id) : NULL;
    if (!record)
        return;
    struct stack_request request = {.user = true, .user_bytes = true, .limit = MAX_SHORT_STACK_BYTES, .room = room};
    u64 extra = capture_stack(&record->stack, request);
    record->odds = odds;
    record->uninterruptible = (state & TASK_UNINTERRUPTIBLE) != 0;
    describe_file(record, task);
    ring_commit(ring, size, &record->header, sizeof *record + extra);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *previous, struct task_struct *next, unsigned state)
{
    struct task_id from = id_if_followed(previous), to = id_if_followed(next);
    if (settings.pid_namespace || settings.cgroup) {
        /* During its turn a task may lose its numbers, or leave the cgroup. */
        struct cpu_state *cpu = map_value(&cpu_states, 0);
        if (!cpu)
            return 0;
        if (!previous->thread_pid || (settings.cgroup && !from.tid))
            from = cpu->running;
        cpu->running = to;
    }
    struct ring *ring = map_value(&switch_rings, bpf_get_smp_processor_id());
    if ((!from.tid && !to.tid) || !ring)
        return 0;
    u64 now = bpf_ktime_get_ns(), size = settings.switch_ring_size;
    if (settings.counter_count)
        write_counters(ring, size, now, from.pid, from.tid);
    struct switch_record *record = ring_reserve(ring, size, RECORD_SWITCH, now, from);
    if (!record)
        return 0;
    bool blocked = !preempted && state && previous->__state;
    record->cpu_ns = previous->se.sum_exec_runtime;
    record->next = to;
    record->next_cpu_ns = next->se.sum_exec_runtime;
    record->reason = state & TASK_DEAD ? SWITCH_DIED : blocked ? SWITCH_BLOCKED : SWITCH_PREEMPTED;
    ring_commit(ring, size, &record->header, sizeof *record);
    if (settings.stacks && from.tid && blocked && previous->mm && !(previous->flags & PF_KTHREAD) && !paused)
        write_wait(ring, previous, from, state, now);
    return 0;
}

/* This and the next run with interrupts off, as a switch does, so they may share its ring. */
SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wake, struct task_struct *task)
{
    struct task_id id = id_if_followed(task);
    struct ring *ring = map_value(&switch_rings, bpf_get_smp_processor_id());
    if (!id.tid || !ring)
        return 0;
    struct record *record = ring_reserve(ring, settings.switch_ring_size, RECORD_WAKE, bpf_ktime_get_ns(), id);
    if (record)
        ring_commit(ring, settings.switch_ring_size, record, sizeof *record);
    return 0;
}

/* Unlike sched_wakeup, this runs where the waker does. Its kernel frames tell an interrupt from the task under it. */
SEC("tp_btf/sched_waking")
int BPF_PROG(on_waker, struct task_struct *task)
{
    struct task_id id = id_if_followed(task);
    struct task_struct *current = bpf_get_current_task_btf();
    struct ring *ring = map_value(&switch_rings, bpf_get_smp_processor_id());
    if (!id.tid || wait_budgets[id.tid % WAIT_BUDGETS].kept_tid != id.tid || task == current || !ring)
        return 0;
    u64 size = settings.switch_ring_size, room = room_for_stack(ring, size);
    struct waker_record *record = room ? ring_reserve(ring, size, RECORD_WAKER, bpf_ktime_get_ns(), id) : NULL;
    if (!record)
        return 0;
    record->waker = id_if_followed(current);
    u64 extra = capture_stack(&record->stack, (struct stack_request){ctx, MAX_KERNEL_DEPTH, record->waker.tid != 0,
                                                                     true, MAX_SHORT_STACK_BYTES, room});
    ring_commit(ring, size, &record->header, sizeof *record + extra);
    return 0;
}

/* A bit is not cleared at exit, so that a task's last switch is seen, but when its number is given out again. */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
    u32 pid = id_of(child).pid;
    if (!pid || child->tgid == parent->tgid)
        return 0;
    u64 *word = &followed[pid / 64 % (MAX_PID / 64)], bit = 1ULL << pid % 64;
    if (is_listed(id_of(parent).pid))
        __sync_fetch_and_or(word, bit);
    else
        __sync_fetch_and_and(word, ~bit);
    return 0;
}

/* /proc would come too late for a brief program. */
SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
    struct task_id id = id_of(task);
    struct arguments_record *record = is_listed(id.pid) ? bpf_ringbuf_reserve(&doorbell, sizeof *record, 0) : NULL;
    if (!record)
        return 0;
    u64 size = task->mm->arg_end - task->mm->arg_start;
    barrier_var(size);
    if (size > MAX_ARGUMENT_BYTES)
        size = MAX_ARGUMENT_BYTES;
    bpf_probe_read_user(record->text, size, (void *)task->mm->arg_start);
    record->header = (struct record){sizeof record->header + size, RECORD_ARGUMENTS, bpf_ktime_get_ns(), id};
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    return 0;
}
