/*
 * Some programs cannot work while traced. The kernel withholds a setuid program's privileges, and a thread can have
 * only one tracer, which a debugger and LeakSanitizer need to be.
 */
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "collect/basic/tracer.h"

enum {
    WARNING_LIMIT = 5
};

DEFINE_CLEANUP(Elf, elf_end)

static void add_warning(struct tracer *tracer, const char *name, enum aside_reason reason)
{
    static const char *const texts[] = {
        [ASIDE_PRIVILEGED] = "was not sampled, nor what it started: tracing would cost it its privileges. Use sudo.",
        [ASIDE_DEBUGGER] = "was not sampled, nor what it started: it uses ptrace itself. Use sudo.",
        [ASIDE_SANITIZER] = "was not sampled, nor what it started: LeakSanitizer fails if traced. Set "
                            "ASAN_OPTIONS=detect_leaks=0, or use sudo.",
        [ASIDE_UNREADABLE] = "was not sampled, as this user may not read it. If it is setuid, it ran without its "
                             "privileges. Use sudo.",
    };
    if (tracer->warning_count++ >= WARNING_LIMIT)
        return;
    pthread_mutex_lock(&tracer->queue.lock);
    vec_push(&tracer->warnings, text_format("%s %s", name, texts[reason]));
    pthread_mutex_unlock(&tracer->queue.lock);
}

static void step_aside(struct tracer *tracer, struct traced_process *process, enum aside_reason reason)
{
    struct task_status status;
    if (!process->leaving && procfs_status(process->pid, process->pid, &status))
        add_warning(tracer, status.name, reason);
    process->leaving = true;
}

static enum aside_reason judge_symbols(Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    enum aside_reason reason = ASIDE_NONE;
    Elf_Data *symbols = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int index = 0; symbols && gelf_getsym(symbols, index, &symbol); index++) {
        const char *name = elf_strptr(elf, header->sh_link, symbol.st_name) ?: "";
        if (strcmp(name, "__asan_init") == 0 || strcmp(name, "__lsan_init") == 0)
            return ASIDE_SANITIZER;
        /* A weak one is another sanitizer's wrapper. */
        if (strcmp(name, "ptrace") == 0 && GELF_ST_BIND(symbol.st_info) == STB_GLOBAL)
            reason = ASIDE_DEBUGGER;
    }
    return reason;
}

static enum aside_reason judge_file(int fd)
{
    elf_version(EV_CURRENT);
    AUTO(elf_end) Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    enum aside_reason reason = ASIDE_NONE;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf && !reason && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB))
            reason = judge_symbols(elf, section, &header);
    return reason;
}

static bool lost_privileges(u32 pid, int fd, const struct stat *file)
{
    bool sets_user = file->st_mode & S_ISUID, sets_group = (file->st_mode & S_ISGID) && (file->st_mode & S_IXGRP);
    bool has_capabilities = fgetxattr(fd, "security.capability", NULL, 0) > 0;
    struct tracee_status status;
    struct statvfs mount;
    if (!(sets_user || sets_group || has_capabilities) || !tracee_status(pid, &status) || status.no_new_privileges ||
        fstatvfs(fd, &mount) < 0 || (mount.f_flag & ST_NOSUID))
        return false;
    return (sets_user && status.effective_uid != file->st_uid) ||
           (sets_group && status.effective_gid != file->st_gid) || (has_capabilities && !status.has_capabilities);
}

static bool checks_for_leaks(u32 pid)
{
    AUTO(vec_free) u8_vec variables = {0};
    const char *off = "detect_leaks=0";
    return !file_read(&variables, "/proc/%u/environ", pid) ||
           !memmem(variables.items, variables.count, off, strlen(off));
}

static enum aside_reason judge_program(struct tracer *tracer, u32 pid, bool just_started)
{
    AUTO(free) char *path = text_format("/proc/%u/exe", pid);
    AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) < 0)
        return just_started && errno == EACCES ? ASIDE_UNREADABLE : ASIDE_NONE;
    if (just_started && lost_privileges(pid, fd, &file))
        return ASIDE_PRIVILEGED;
    struct file_identity identity = {file.st_dev, file.st_ino,
                                     (u64)file.st_ctim.tv_sec * NS_PER_S + (u64)file.st_ctim.tv_nsec};
    if (!map_find(&tracer->programs, identity))
        *map_at(&tracer->programs, identity) = judge_file(fd);
    enum aside_reason reason = *map_at(&tracer->programs, identity);
    return reason == ASIDE_SANITIZER && !checks_for_leaks(pid) ? ASIDE_NONE : reason;
}

void aside_check_program(struct tracer *tracer, struct task *task, bool just_started)
{
    enum aside_reason reason = judge_program(tracer, task->process->pid, just_started);
    task->must_restart = reason == ASIDE_PRIVILEGED;
    if (reason)
        step_aside(tracer, task->process, reason);
}

void aside_check_library(struct tracer *tracer, struct traced_process *process, const char *path)
{
    bool sanitizer = strstr(path, "/libasan.so") || strstr(path, "/liblsan.so") || strstr(path, "/libclang_rt.asan");
    if (sanitizer && checks_for_leaks(process->pid))
        step_aside(tracer, process, ASIDE_SANITIZER);
}

/* The stack holds the count of arguments, the arguments, a NULL, and the environment: all that exec needs. */
void aside_restart_program(struct stopped *stopped)
{
    const struct syscall_layout *layout = native_syscall();
    u64 *words = stopped->words, sp = words[layout->sp], count;
    char path[PATH_MAX] = "";
    AUTO(free) char *link = text_format("/proc/%u/exe", stopped->tid);
    if (!stopped->valid || readlink(link, path, sizeof path - 1) <= 0 || access(link, X_OK) < 0 ||
        !tracee_read(stopped->tid, sp, &count, sizeof count))
        return;
    size_t size = strlen(path) + 1;
    if (tracee_write(stopped->tid, sp - size, path, size) != size)
        return;
    for (size_t at = 0; at < layout->call_then_exit.size; at += sizeof(u64)) {
        u64 code;
        memcpy(&code, layout->call_then_exit.data + at, sizeof code);
        if (syscall(SYS_ptrace, PTRACE_POKETEXT, stopped->tid, words[layout->pc] + at, code) < 0)
            return;
    }
    words[layout->request] = SYS_execve;
    words[layout->arguments[0]] = sp - size;
    words[layout->arguments[1]] = sp + sizeof(u64);
    words[layout->arguments[2]] = sp + (count + 2) * sizeof(u64);
    stopped_write(stopped);
}
