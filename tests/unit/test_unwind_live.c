/* Stops real processes, and checks every frame against libdw's unwinder. With arguments, it checks that command. */
#include <elfutils/libdwfl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/random.h"
#include "collect/basic/tracee.h"
#include "collect/procfs.h"
#include "unit.h"

struct subject {
    u32 pid;
    struct binaries *binaries;
    struct unwinder *unwinder;
    VEC(struct code_region) regions;
    Dwfl *dwfl;
    u64_vec theirs;
    unwound_frames ours;
    u8 stack[1 << 20];
};

struct score {
    unsigned stops, complete, compared, different;
};

static void add_region(void *context, const struct raw_event *event)
{
    struct subject *subject = context;
    struct mapped_file file = event->map.file;
    file.pid = subject->pid;
    file.root_fd = -1;
    struct binary *binary = binaries_open(subject->binaries, &file);
    vec_push(&subject->regions,
             {file.start, file.end, binary_bias(binary, file.start, event->map.file_offset), binary_cfi(binary)});
}

static const struct code_region *find_region(void *context, u64 address)
{
    const struct subject *subject = context;
    vec_each (region, &subject->regions)
        if (address >= region->start && address < region->end)
            return region;
    return NULL;
}

static int no_debug_info(UNUSED Dwfl_Module *module, UNUSED void **data, UNUSED const char *name,
                         UNUSED Dwarf_Addr base, UNUSED const char *file, UNUSED const char *link,
                         UNUSED GElf_Word checksum, UNUSED char **found)
{
    return -1;
}

static void read_maps(struct subject *subject)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf, .find_debuginfo = no_debug_info};
    subject->regions.count = 0;
    procfs_deliver_maps(subject->pid, 0, &(struct raw_sink){add_region, subject});
    dwfl_end(subject->dwfl);
    subject->dwfl = dwfl_begin(&callbacks);
    dwfl_linux_proc_report(subject->dwfl, (pid_t)subject->pid);
    dwfl_report_end(subject->dwfl, NULL, NULL);
    dwfl_linux_proc_attach(subject->dwfl, (pid_t)subject->pid, true);
}

/* Stops at the first frame without CFI, from which libdw would only guess. */
static int add_their_frame(Dwfl_Frame *frame, void *context)
{
    struct subject *subject = context;
    Dwarf_Addr pc;
    bool interrupted;
    u64 start, end;
    if (!dwfl_frame_pc(frame, &pc, &interrupted))
        return DWARF_CB_ABORT;
    u64 address = pc - !interrupted;
    const struct code_region *region = find_region(subject, address);
    if (!region)
        return DWARF_CB_ABORT;
    vec_push(&subject->theirs, address);
    return region->cfi && cfi_function_bounds(region->cfi, address - region->bias, &start, &end) ? DWARF_CB_OK
                                                                                                 : DWARF_CB_ABORT;
}

static enum stack_end unwind_ours(struct subject *subject)
{
    struct stopped stopped;
    struct registers registers;
    stopped_read(&stopped, subject->pid);
    registers_from_pt_regs(&registers, ARCH_NATIVE, stopped.words);
    u64 sp = registers.value[arch_facts(ARCH_NATIVE)->sp];
    struct stack_copy copy = {sp,
                              {subject->stack, tracee_read(subject->pid, sp, subject->stack, sizeof subject->stack)}};
    struct unwind_request request = {ARCH_NATIVE, &registers, copy, find_region, NULL, subject};
    return unwind(subject->unwinder, &request, &subject->ours);
}

static void check_stop(struct subject *subject, struct score *score)
{
    enum stack_end end = unwind_ours(subject);
    if (end != STACK_COMPLETE) {
        read_maps(subject);
        end = unwind_ours(subject);
    }
    subject->theirs.count = 0;
    dwfl_getthread_frames(subject->dwfl, (pid_t)subject->pid, add_their_frame, subject);
    bool same = subject->ours.count >= subject->theirs.count;
    /* The two disagree by a byte on where a signal trampoline is. */
    for (size_t at = 0; same && at < subject->theirs.count; at++)
        same = subject->ours.items[at].address - subject->theirs.items[at] <= 1;
    score->stops++;
    score->complete += end == STACK_COMPLETE;
    score->compared += (unsigned)subject->theirs.count;
    score->different += !same;
    const struct unwound_frame *first = subject->ours.items;
    if ((!same || end != STACK_COMPLETE) && first->region && score->stops - score->complete + score->different < 20)
        print_message("at %#lx: end %d, %zu frames against %zu\n", first->address - first->region->bias, end,
                      subject->ours.count, subject->theirs.count);
}

/* Runs the command, stopping it after each instruction or at random, at most `limit` times. */
static struct score check_command(char *const *command, bool each_instruction, unsigned limit)
{
    AUTO(free) struct subject *subject = NEW(struct subject);
    pid_t child = fork();
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execvp(command[0], command);
        _exit(127);
    }
    subject->pid = (u32)child;
    subject->binaries = binaries_new(&(struct symbol_paths){0});
    subject->unwinder = unwinder_new();
    struct score score = {0};
    u64 random = 1;
    for (int status; waitpid(child, &status, 0) == child && WIFSTOPPED(status);) {
        check_stop(subject, &score);
        int signal = WSTOPSIG(status) == SIGTRAP || WSTOPSIG(status) == SIGSTOP ? 0 : WSTOPSIG(status);
        tracee_request(each_instruction ? PTRACE_SINGLESTEP : PTRACE_CONT, subject->pid, (u64)signal);
        if (!each_instruction)
            usleep((useconds_t)random_below(&random, 1000));
        if (!each_instruction || score.stops >= limit)
            kill(child, score.stops >= limit ? SIGKILL : SIGSTOP);
    }
    print_message("%s: %u of %u stacks complete; %u frames compared, %u stacks differ\n", command[0], score.complete,
                  score.stops, score.compared, score.different);
    dwfl_end(subject->dwfl);
    unwinder_free(subject->unwinder);
    binaries_free(subject->binaries);
    vec_free(&subject->regions);
    vec_free(&subject->theirs);
    vec_free(&subject->ours);
    return score;
}

static void expect_agreement(struct score score)
{
    assert_true(score.stops >= 50);
    assert_true(score.compared >= 2 * score.stops);
    assert_int_equal(score.different, 0);
    assert_true(score.stops - score.complete <= 1 + score.stops / 200);
}

/* From the loader's first instruction, through lazy binding and code without CFI, to a signal handler and exit. */
static void every_instruction_of_a_shell(UNUSED void **state)
{
    expect_agreement(check_command((char *[]){"sh", "-c", "trap : USR1; kill -USR1 $$", NULL}, true, 8000));
}

static void clang(UNUSED void **state)
{
    char *command[] = {"clang++", "-O2", "-fsyntax-only", "-xc++", "-include", "regex", "/dev/null", NULL};
    expect_agreement(check_command(command, false, 400));
}

static void python(UNUSED void **state)
{
    char *script = "import hashlib, json, re\n"
                   "while True: hashlib.sha512(re.sub('1', '2', json.dumps(list(range(999)))).encode() * 40).digest()";
    expect_agreement(check_command((char *[]){"/usr/bin/python3", "-c", script, NULL}, false, 400));
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return check_command(argv + 1, getenv("EACH_INSTRUCTION"), UINT32_MAX).different != 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_of_a_shell),
        cmocka_unit_test(clang),
        cmocka_unit_test(python),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
