/*
 * The kernel as BPF programs see it. Only the fields that are used are declared: libbpf finds each in the running
 * kernel by name, so one object runs on every version.
 */
#pragma once

typedef unsigned char __u8, u8;
typedef unsigned short __u16, u16, __be16;
typedef unsigned int __u32, u32, __be32, __wsum;
typedef unsigned long long __u64, u64;
typedef int __s32, i32;
typedef long long __s64, i64;
typedef _Bool bool;
enum {
    false,
    true
};

#include <bpf/bpf_helpers.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_tracing.h>

/* From the kernel's ABI. */
enum {
    BPF_MAP_TYPE_HASH = 1,
    BPF_MAP_TYPE_ARRAY = 2,
    BPF_MAP_TYPE_PERF_EVENT_ARRAY = 4,
    BPF_MAP_TYPE_PERCPU_ARRAY = 6,
    BPF_MAP_TYPE_RINGBUF = 27,
    BPF_F_MMAPABLE = 1 << 10,
    BPF_RB_NO_WAKEUP = 1,
    BPF_RB_FORCE_WAKEUP = 2,
};

enum {
    TASK_INTERRUPTIBLE = 0x1,
    TASK_UNINTERRUPTIBLE = 0x2,
    TASK_DEAD = 0x80,
    PF_IO_WORKER = 0x10,
    PF_KTHREAD = 0x200000,
    PIDTYPE_TGID = 1,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pid_namespace {
    struct ns_common {
        unsigned inum;
    } ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

struct signal_struct {
    struct pid *pids[4];
};

struct mm_struct {
    unsigned long start_stack, arg_start, arg_end;
};

struct inode {
    u16 i_mode;
    unsigned long i_ino;
};

struct dentry {
    struct qstr {
        const unsigned char *name;
    } d_name;
};

struct file {
    struct path {
        struct dentry *dentry;
    } f_path;
    struct inode *f_inode;
};

struct fdtable {
    unsigned max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct kernfs_node {
    u64 id;
};

struct cgroup {
    struct cgroup_subsys_state {
        struct cgroup_subsys_state *parent;
        struct cgroup *cgroup;
    } self;
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct task_struct {
    unsigned flags, __state;
    int pid, tgid;
    struct sched_entity {
        u64 sum_exec_runtime;
    } se;
    struct mm_struct *mm;
    struct pid *thread_pid;
    struct signal_struct *signal;
    struct files_struct *files;
    struct css_set *cgroups;
    struct thread_struct {
        unsigned long fsbase; /* x86-64 */
        struct {
            unsigned long tp_value;
        } uw; /* arm64 */
    } thread;
};

struct perf_event {
    struct hw_perf_event {
        struct hrtimer {
            i64 _softexpires;
        } hrtimer;
    } hw;
};

struct bpf_perf_event_data_kern {
    void *regs;
    struct perf_event *event;
};

#pragma clang attribute pop
