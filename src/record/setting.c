#include "record/setting.h"

#include <sched.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "collect/procfs.h"
#include "record/command_line.h"

long setting_rank(void)
{
    static const struct {
        const char *rank, *size;
    } launchers[] = {
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
        {"PMI_RANK", "PMI_SIZE"},
        {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    };
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        const char *rank = getenv(launchers[i].rank), *size = getenv(launchers[i].size);
        if (rank && size && strtol(size, NULL, 10) > 1)
            return strtol(rank, NULL, 10);
    }
    return -1;
}

char *setting_subject(const struct record_options *options)
{
    const struct source_request *request = &options->request;
    struct task_status status;
    if (request->whole_system || request->cgroup)
        return text_copy(request->cgroup ? "cgroup" : "system");
    if (!request->pids.count)
        return text_copy(basename(options->command[0]));
    if (!procfs_status(request->pids.items[0], request->pids.items[0], &status))
        return text_copy("process");
    /* The process chose its name, which must not choose the folder. */
    for (char *at = status.name; *at; at++)
        if (*at == '/' || (u8)*at <= ' ' || (at == status.name && (*at == '.' || *at == '-')))
            *at = '_';
    return text_copy(status.name);
}

static u32 cpu_model(struct profile *profile)
{
    /* Only the first lines: the whole file takes a visit to every CPU. */
    AUTO(fclose) FILE *file = fopen("/proc/cpuinfo", "re");
    char line[256], model[sizeof line];
    while (file && fgets(line, sizeof line, file) && line[0] != '\n')
        if (sscanf(line, "model name : %255[^\n]", model) == 1)
            return profile_string(profile, model);
    return 0;
}

static u32 usable_cpus(const struct record_options *options)
{
    cpu_set_t sets[8];
    pid_t pid = options->request.pids.count ? (pid_t)options->request.pids.items[0] : 0;
    if (options->request.whole_system || options->request.cgroup || sched_getaffinity(pid, sizeof sets, sets) < 0)
        return (u32)sysconf(_SC_NPROCESSORS_ONLN);
    return (u32)CPU_COUNT_S(sizeof sets, sets);
}

static u32 flags_for(const struct record_options *options)
{
    const struct source_request *request = &options->request;
    return (request->stacks ? RUN_STACKS : 0) | (setting_records_command(options) ? RUN_LAUNCHED : 0) |
           (request->whole_system ? RUN_WHOLE_SYSTEM : 0) | (request->waits ? RUN_WAITS : 0) |
           (options->locks ? RUN_LOCKS : 0) | (options->kernel_locks ? RUN_KERNEL_LOCKS : 0) |
           (options->calls ? RUN_CALLS : 0) | (options->timed ? RUN_TIMED : 0) | (options->uarch ? RUN_UARCH : 0);
}

struct run setting_describe(struct profile *profile, const struct record_options *options)
{
    struct utsname system = {0};
    uname(&system);
    long rank = setting_rank();
    bool launched = setting_records_command(options);
    AUTO(free) char *subject = setting_subject(options);
    AUTO(free) char *command = launched && !options->no_arguments ? command_line_from_words(options->command) : NULL;
    return (struct run){
        .program = profile_string(profile, subject),
        .command = profile_string(profile, command),
        .host = profile_string(profile, system.nodename),
        .kernel = profile_string(profile, system.release),
        .cpu_model = cpu_model(profile),
        .arch = ARCH_NATIVE,
        .cpus = usable_cpus(options),
        .rank = rank < 0 ? 0 : (u32)rank,
        .flags = flags_for(options) | (rank < 0 ? 0 : RUN_RANKED),
    };
}
