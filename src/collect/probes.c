#include "collect/probes.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"
#include "collect/procfs.h"
#include "collect/source.h"

#define WITH_SUDO "run spent with sudo"

struct context {
    struct probe_findings *findings;
    struct probe_result *result;
    i64 paranoid, ptrace_scope;
    bool root, has_bpf, has_perf;
};

static PRINTF_LIKE(3, 4) bool refuse(struct context *context, const char *remedy, const char *format, ...)
{
    AUTO(free) char *text = FORMATTED(format);
    struct strings *pool = &context->findings->strings;
    context->result->detail = strings_text(pool, strings_add(pool, text));
    context->result->remedy = remedy;
    return false;
}

/* Opens the source on a child that never starts a program: the same test that a recording makes. */
static struct error *try_source(struct context *context, const char *name)
{
    pid_t child = fork();
    if (child < 0)
        return error_errno("cannot start a process");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
        _exit(0);
    }
    struct source *source;
    struct error *error = source_open(name, &(struct source_request){.launched = (u32)child, .stacks = true}, &source);
    if (!error) {
        source_close(source);
        context->findings->source = name;
    }
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return error;
}

/* 0 or an errno. A `cpu` of -1 means this process. */
static int try_timer(bool kernel, int cpu)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attr,
        .sample_period = NS_PER_MS,
        .sample_type = kernel ? PERF_SAMPLE_CALLCHAIN : PERF_SAMPLE_IP,
        .disabled = true,
        .exclude_kernel = !kernel,
    };
    AUTO(close) int fd = (int)syscall(SYS_perf_event_open, &attr, cpu < 0 ? 0 : -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? errno : 0;
}

static bool is_filtered(void)
{
    return prctl(PR_GET_SECCOMP) > 0;
}

/* Explains a refusal of something that the paranoid setting allows up to `level`. */
static bool refuse_perf(struct context *context, int code, int level)
{
    static const char *const lower[] = {WITH_SUDO, WITH_SUDO, "sudo sysctl kernel.perf_event_paranoid=2"};
    if (code != EACCES && is_filtered())
        return refuse(context, "lift the filter; in Docker, --cap-add PERFMON", "a seccomp filter refuses perf events");
    if (code == EACCES && context->paranoid > level)
        return refuse(context, context->root ? "give it CAP_PERFMON" : lower[level],
                      "kernel.perf_event_paranoid is %ld", context->paranoid);
    return refuse(context, context->root ? NULL : WITH_SUDO, "the kernel refuses: %s", strerror(code));
}

/* The cause alone, without what source_open() puts around it. */
static bool refuse_source(struct context *context, const char *remedy, const struct error *error)
{
    const char *cause = strstr(error->message, ": ");
    cause = cause ? cause + 2 : error->message;
    return refuse(context, remedy, "%.*s", (int)strcspn(cause, ";\n"), cause);
}

static bool probe_basic(struct context *context)
{
    AUTO(error_free) struct error *error = try_source(context, "basic");
    if (error && context->ptrace_scope > 1)
        return refuse(context, context->ptrace_scope == 2 ? WITH_SUDO : NULL, "kernel.yama.ptrace_scope is %ld",
                      context->ptrace_scope);
    return !error ||
           refuse_source(context, is_filtered() ? "allow ptrace; in Docker, --cap-add SYS_PTRACE" : NULL, error);
}

static bool probe_perf(struct context *context)
{
    int code = try_timer(false, -1);
    if (code)
        return refuse_perf(context, code, 2);
    AUTO(error_free) struct error *error = try_source(context, "perf");
    context->has_perf = !error;
    return !error || refuse_source(context, NULL, error);
}

static bool probe_bpf(struct context *context)
{
    AUTO(error_free) struct error *error = try_source(context, "bpf");
    context->has_bpf = !error;
    if (!error)
        return true;
    if (access("/sys/kernel/btf/vmlinux", F_OK) < 0)
        return refuse(context, "use a kernel built with CONFIG_DEBUG_INFO_BTF",
                      "the kernel does not describe its types");
    if (is_filtered())
        return refuse_source(context, "run as root; in Docker, with --cap-add BPF --cap-add PERFMON", error);
    return context->root ? refuse_source(context, NULL, error)
                         : refuse(context, WITH_SUDO, "it needs CAP_BPF and CAP_PERFMON");
}

static bool probe_clocks(struct context *context)
{
    struct raw_clock clock;
    return context->has_bpf || procfs_clock((u32)getpid(), (u32)gettid(), &clock) ||
           refuse(context, "use a kernel built with CONFIG_SCHED_INFO", "/proc has no schedstat");
}

static bool probe_attach(struct context *context)
{
    if (context->has_bpf || context->has_perf)
        return true;
    if (!context->findings->source)
        return refuse(context, NULL, "no source works");
    return context->ptrace_scope == 0 || (context->root && context->ptrace_scope < 3) ||
           refuse(context, WITH_SUDO, "kernel.yama.ptrace_scope is %ld", context->ptrace_scope);
}

static bool probe_kernel_stacks(struct context *context)
{
    int code = try_timer(true, -1);
    return !code || refuse_perf(context, code, 1);
}

static bool probe_kernel_names(struct context *context)
{
    AUTO(fclose) FILE *symbols = fopen("/proc/kallsyms", "re");
    char line[512];
    /* Per-CPU variables come first, at small addresses or at 0. */
    while (symbols && fgets(line, sizeof line, symbols))
        if (strstr(line, " T "))
            return strtoull(line, NULL, 16) ||
                   refuse(context, context->root ? "sysctl kernel.kptr_restrict=1, with CAP_SYSLOG" : WITH_SUDO,
                          "/proc/kallsyms hides its addresses");
    return refuse(context, NULL, "there is no /proc/kallsyms");
}

static bool probe_whole_system(struct context *context)
{
    int code = try_timer(false, sched_getcpu());
    return !code || refuse_perf(context, code, 0);
}

static bool probe_tracepoints(struct context *context)
{
    AUTO(event_host_close) struct event_host host;
    event_host_open(&host, NULL, NULL);
    return event_host_tracefs(&host) ? probe_kernel_stacks(context)
                                     : refuse(context, context->root ? NULL : WITH_SUDO, "tracefs cannot be read");
}

static bool probe_cycles(struct context *context, bool *nmi)
{
    AUTO(event_host_close) struct event_host host;
    AUTO(event_spec_free) struct event_spec cycles = {0};
    event_host_open(&host, NULL, NULL);
    if (!host.core_count)
        return refuse(context, "use real hardware, or a VM with a virtual PMU", "this machine has no PMU");
    int code = try_timer(false, -1);
    if (code)
        return refuse_perf(context, code, 2);
    return events_cycle_counter(NS_PER_MS, &cycles, nmi) || refuse(context, NULL, "the cycle counter does not count");
}

static bool probe_counters(struct context *context)
{
    bool nmi = false;
    return probe_cycles(context, &nmi);
}

static bool probe_nmi(struct context *context)
{
    bool nmi = false;
    return probe_cycles(context, &nmi) &&
           (nmi || refuse(context, "boot with irqchip.gicv3_pseudo_nmi=1, on a kernel with CONFIG_ARM64_PSEUDO_NMI",
                          "the counters raise ordinary interrupts"));
}

static const struct probe {
    const char *name, *gives;
    bool (*run)(struct context *context);
} probes[] = {
    {"basic source", "your own programs, by ptrace", probe_basic},
    {"perf source", "lower overhead, thread switches, -e", probe_perf},
    {"bpf source", "the lowest overhead, deep stacks, wakers", probe_bpf},
    {"thread clocks", "exact CPU time for each thread", probe_clocks},
    {"attach", "-p, to a program that is already running", probe_attach},
    {"kernel stacks", "time in the kernel, by function", probe_kernel_stacks},
    {"kernel names", "names for the kernel's addresses", probe_kernel_names},
    {"whole system", "--all and --cgroup", probe_whole_system},
    {"tracepoints", "-e SUBSYSTEM:EVENT", probe_tracepoints},
    {"hardware counters", "CPI, -e cache-misses, --uarch", probe_counters},
    {"NMI sampling", "samples where interrupts are off", probe_nmi},
};

void probes_run(struct probe_findings *findings)
{
    *findings = (struct probe_findings){0};
    struct context context = {.findings = findings, .root = geteuid() == 0};
    file_read_number(&context.paranoid, "/proc/sys/kernel/perf_event_paranoid");
    file_read_number(&context.ptrace_scope, "/proc/sys/kernel/yama/ptrace_scope");
    for (const struct probe *probe = probes; probe < probes + COUNT_OF(probes); probe++) {
        vec_push(&findings->results, {.name = probe->name, .detail = probe->gives});
        context.result = vec_last(&findings->results);
        context.result->works = probe->run(&context);
    }
}

void probe_findings_free(struct probe_findings *findings)
{
    vec_free(&findings->results);
    strings_free(&findings->strings);
}
