#include "symbols/kernel_lookup.h"

#include <bpf/bpf.h>
#include <string.h>

#include "base/memory.h"

enum {
    NAME_SIZE = 504 /* With the address, this fills a BPF program's stack. */
};

/* The program's context, which the kernel copies in and out. */
struct question {
    u64 address;
    char name[NAME_SIZE];
};

struct kernel_lookup {
    int program_fd;
    struct question question;
};

/* bpf_snprintf takes its format only from a frozen map. */
static int make_format_map(void)
{
    static const char format[8] = "%ps";
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_RDONLY_PROG);
    int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(u32), sizeof format, 1, &options);
    if (fd >= 0 && (bpf_map_update_elem(fd, &(u32){0}, format, BPF_ANY) < 0 || bpf_map_freeze(fd) < 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

#define COPY(to, from)                              \
    {                                               \
        BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0 \
    }
#define SET(to, value)                               \
    {                                                \
        BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, value \
    }
#define ADD(to, value)                               \
    {                                                \
        BPF_ALU64 | BPF_ADD | BPF_K, to, 0, 0, value \
    }
#define LOAD(to, base, offset)                                   \
    {                                                            \
        BPF_LDX | BPF_MEM | BPF_DW, to, base, (short)(offset), 0 \
    }
#define STORE(base, offset, from)                                  \
    {                                                              \
        BPF_STX | BPF_MEM | BPF_DW, base, from, (short)(offset), 0 \
    }

/* It is short enough to assemble here, which spares libbpf's probing of the kernel for an object file. */
static int load_program(int format_fd)
{
    const int frame = -(int)sizeof(struct question), name = offsetof(struct question, name);
    const struct bpf_insn print[] = {
        COPY(BPF_REG_6, BPF_REG_1),
        LOAD(BPF_REG_1, BPF_REG_6, 0),
        STORE(BPF_REG_10, frame, BPF_REG_1),
        COPY(BPF_REG_1, BPF_REG_10),
        ADD(BPF_REG_1, frame + name),
        SET(BPF_REG_2, NAME_SIZE),
        {BPF_LD | BPF_IMM | BPF_DW, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, 0, format_fd},
        {0},
        COPY(BPF_REG_4, BPF_REG_10),
        ADD(BPF_REG_4, frame),
        SET(BPF_REG_5, sizeof(u64)),
        {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_snprintf},
    };
    struct bpf_insn program[COUNT_OF(print) + NAME_SIZE / sizeof(u64) * 2 + 2];
    struct bpf_insn *next = mempcpy(program, print, sizeof print);
    for (int offset = name; offset < name + NAME_SIZE; offset += sizeof(u64)) {
        *next++ = (struct bpf_insn)LOAD(BPF_REG_1, BPF_REG_10, frame + offset);
        *next++ = (struct bpf_insn)STORE(BPF_REG_6, offset, BPF_REG_1);
    }
    *next++ = (struct bpf_insn)SET(BPF_REG_0, 0);
    *next = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = BPF_F_SLEEPABLE);
    return bpf_prog_load(BPF_PROG_TYPE_SYSCALL, NULL, "Dual MIT/GPL", program, COUNT_OF(program), &options);
}

static bool ask(struct kernel_lookup *lookup, u64 address)
{
    lookup->question = (struct question){.address = address};
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &lookup->question, .ctx_size_in = sizeof lookup->question);
    return bpf_prog_test_run_opts(lookup->program_fd, &run) == 0;
}

struct kernel_lookup *kernel_lookup_open(void)
{
    AUTO(close) int format_fd = make_format_map();
    if (format_fd < 0)
        return NULL;
    struct kernel_lookup *lookup = NEW(struct kernel_lookup);
    lookup->program_fd = load_program(format_fd);
    if (lookup->program_fd >= 0 && ask(lookup, 0))
        return lookup;
    kernel_lookup_close(lookup);
    return NULL;
}

void kernel_lookup_close(struct kernel_lookup *lookup)
{
    if (lookup)
        cleanup_close(&lookup->program_fd);
    free(lookup);
}

const char *kernel_lookup_name(struct kernel_lookup *lookup, u64 address)
{
    char *name = lookup->question.name;
    if (!ask(lookup, address) || !*name || strncmp(name, "0x", 2) == 0)
        return NULL;
    name[NAME_SIZE - 1] = '\0';
    *strchrnul(name, ' ') = '\0'; /* " [MODULE]" */
    return name;
}
