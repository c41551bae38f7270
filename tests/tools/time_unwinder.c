/* Unwinds its own stack, 60 frames of different functions deep, and prints nanoseconds a frame: ours, then libgcc's. */
#include <execinfo.h>
#include <ucontext.h>

#include "base/clock.h"
#include "collect/procfs.h"

enum {
    ROUNDS = 20000
};

struct self {
    struct binaries *binaries;
    VEC(struct code_region) regions;
    const u8 *stack_top;
};

static void add_region(void *context, const struct raw_event *event)
{
    struct self *self = context;
    struct mapped_file file = event->map.file;
    file.root_fd = -1;
    struct binary *binary = binaries_open(self->binaries, &file);
    vec_push(&self->regions,
             {file.start, file.end, binary_bias(binary, file.start, event->map.file_offset), binary_cfi(binary)});
}

static const struct code_region *find_region(void *context, u64 address)
{
    const struct self *self = context;
    size_t at = vec_partition(&self->regions, region, region->end <= address);
    return at < self->regions.count && self->regions.items[at].start <= address ? &self->regions.items[at] : NULL;
}

static __attribute__((noinline)) int measure(struct self *self)
{
    const struct arch_facts *facts = arch_facts(ARCH_NATIVE);
    ucontext_t context;
    struct registers registers;
    getcontext(&context);
    registers_from_layout(&registers, &facts->signal_layout,
                          (const u64 *)&context.uc_mcontext + facts->has_link_register);
    const u8 *here = (const u8 *)&context;
    u64 sp = registers.value[facts->sp];
    struct stack_copy stack = {sp, {here - ((uintptr_t)here - sp), (uintptr_t)self->stack_top - sp}};
    struct unwind_request request = {ARCH_NATIVE, &registers, stack, find_region, NULL, self};
    struct unwinder *unwinder = unwinder_new();
    AUTO(vec_free) unwound_frames frames = {0};
    void *theirs[128];
    bool failed = unwind(unwinder, &request, &frames) != STACK_COMPLETE;
    int their_count = backtrace(theirs, COUNT_OF(theirs));

    u64 start = clock_now();
    for (int round = 0; round < ROUNDS; round++)
        unwind(unwinder, &request, &frames);
    u64 middle = clock_now();
    for (int round = 0; round < ROUNDS; round++)
        backtrace(theirs, COUNT_OF(theirs));
    printf("%f %f\n", (double)(middle - start) / ROUNDS / (double)frames.count,
           (double)(clock_now() - middle) / ROUNDS / their_count);
    unwinder_free(unwinder);
    return failed;
}

#define LEVEL(name, next)                                        \
    static __attribute__((noinline)) int name(struct self *self) \
    {                                                            \
        volatile char frame[300];                                \
        frame[0] = 0;                                            \
        return next(self) + frame[0];                            \
    }
#define LEVELS_4(name, next) LEVEL(name##1, next) LEVEL(name##2, name##1) LEVEL(name##3, name##2) LEVEL(name, name##3)
#define LEVELS_20(name, next) \
    LEVELS_4(name##a, next)   \
    LEVELS_4(name##b, name##a) LEVELS_4(name##c, name##b) LEVELS_4(name##d, name##c) LEVELS_4(name, name##d)
LEVELS_20(inner, measure)
LEVELS_20(middle, inner)
LEVELS_20(outer, middle)

int main(UNUSED int argc, char **argv)
{
    struct symbol_paths paths = {0};
    struct self self = {.binaries = binaries_new(&paths), .stack_top = (const u8 *)argv};
    procfs_deliver_maps((u32)getpid(), 0, &(struct raw_sink){add_region, &self});
    int status = outer(&self);
    vec_free(&self.regions);
    binaries_free(self.binaries);
    return status;
}
