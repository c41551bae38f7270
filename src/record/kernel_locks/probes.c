#include "record/kernel_locks/probes.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/text.h"
#include "kernel_locks.skel.h"

/* The probes find their caller in a layout of the stack that is particular to x86-64. */
#if defined(__x86_64__)
#define CAN_PROBE true
#else
#define CAN_PROBE false
#endif

/* The kernel function that a program probes, or NULL for a tracepoint's. */
static const char *probed_function(const struct bpf_program *program)
{
    const char *section = bpf_program__section_name(program);
    return strstr(section, "tp_btf/") ? NULL : strchr(section, '/') + 1;
}

/* Lock functions are missing where the kernel's configuration inlines them. */
static void choose_probes(struct lock_probes *probes, const struct btf *kernel)
{
    AUTO(vec_free) text_vec missing = {0};
    struct bpf_program *program;
    bpf_object__for_each_program(program, probes->programs->obj)
    {
        const char *function = probed_function(program);
        if (!function)
            continue;
        if (btf__find_by_name_kind(kernel, function, BTF_KIND_FUNC) >= 0)
            bpf_program__set_autoload(program, true);
        else if (!missing.count || strcmp(*vec_last(&missing), function) != 0)
            vec_push(&missing, function);
    }
    if (missing.count) {
        AUTO(free) char *list = text_list(missing.items, missing.count, "");
        probes->gap = text_format("--kernel-locks cannot time holds that begin or end in %s: this kernel inlines "
                                  "them.",
                                  list);
    }
}

/* With `kernel` NULL, only the tracepoints. Leaves the cause of a failure in errno. */
static bool start(struct lock_probes *probes, const struct btf *kernel)
{
    if (!(probes->programs = kernel_locks_bpf__open()))
        return false;
    if (kernel)
        choose_probes(probes, kernel);
    int result = kernel_locks_bpf__load(probes->programs);
    if (result == 0 && (result = kernel_locks_bpf__attach(probes->programs)) == 0)
        return true;
    kernel_locks_bpf__destroy(TAKE(probes->programs));
    free(TAKE(probes->gap));
    errno = -result;
    return false;
}

static size_t size_of(const struct bpf_map *map)
{
    return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

static const void *map_table(const struct bpf_map *map)
{
    void *rows = mmap(NULL, size_of(map), PROT_READ, MAP_SHARED, bpf_map__fd(map), 0);
    return rows == MAP_FAILED ? NULL : rows;
}

static void unmap_table(const struct bpf_map *map, const void *rows)
{
    if (rows)
        munmap((void *)rows, size_of(map));
}

struct error *lock_probes_open(struct lock_probes *probes)
{
    libbpf_set_print(NULL);
    struct btf *kernel = CAN_PROBE ? btf__load_vmlinux_btf() : NULL;
    bool probed = kernel && start(probes, kernel);
    int cause = errno;
    btf__free(kernel);
    if (!probed && !start(probes, NULL)) {
        if (errno == EPERM)
            return error_new("--kernel-locks needs root, or CAP_BPF and CAP_PERFMON; run spent with sudo");
        return error_advise(error_errno("--kernel-locks cannot attach to the kernel's contention tracepoints"),
                            "it needs Linux 5.19 or later, with BTF");
    }
    if (!probed) {
        AUTO(free)
        char *reason = CAN_PROBE ? text_format("this kernel refuses probes on its lock functions (%s)", strerror(cause))
                                 : text_copy("spent probes lock functions only on x86-64");
        probes->gap = text_format("--kernel-locks has waits only, and may miss a spinlock's first waiter. Hold times "
                                  "are unavailable: %s.",
                                  reason);
    }
    __auto_type maps = &probes->programs->maps;
    probes->control = &probes->programs->bss->control;
    if (!(probes->sites = map_table(maps->sites)) || !(probes->locks = map_table(maps->locks)) ||
        !(probes->uses = map_table(maps->uses)) || !(probes->ring = map_table(maps->ring)))
        return error_errno("cannot map the tables of kernel locks");
    return NULL;
}

void lock_probes_close(struct lock_probes *probes)
{
    if (probes->programs) {
        __auto_type maps = &probes->programs->maps;
        unmap_table(maps->sites, probes->sites);
        unmap_table(maps->locks, probes->locks);
        unmap_table(maps->uses, probes->uses);
        unmap_table(maps->ring, probes->ring);
    }
    kernel_locks_bpf__destroy(probes->programs);
    free(probes->gap);
}

u64 lock_probes_missed(const struct lock_probes *probes)
{
    u64 missed = 0;
    struct bpf_program *program;
    bpf_object__for_each_program(program, probes->programs->obj)
    {
        struct bpf_prog_info info = {0};
        if (bpf_program__autoload(program) &&
            bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &(u32){sizeof info}) == 0)
            missed += info.recursion_misses;
    }
    return missed;
}
