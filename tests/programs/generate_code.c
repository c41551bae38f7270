/*
 * generate_code MODE: runs two functions in turn at one address, "first" for three times as long as "second", and
 * announces them as a JIT compiler would. Prints its process id.
 *
 *   dump        a jitdump, written as it goes      late-dump   a jitdump that is buffered until the end
 *   map         a perf map                         fork        a perf map, with the work done by a child
 *   link, fifo  the perf map's path is a link to "elsewhere", or a FIFO
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "busy_for.h"

/* Counts its argument down, in a frame with a frame pointer. */
#ifdef __x86_64__
static const uint8_t loop[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
#else
static const uint32_t loop[] = {0xa9bf7bfd, 0x910003fd, 0xf1000400, 0x54ffffe1, 0xa8c17bfd, 0xd65f03c0};
#endif

static FILE *dump, *map;

static void put(uint64_t value, size_t size)
{
    fwrite(&value, size, 1, dump);
}

static void put_record_header(uint32_t kind, size_t body_size)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    put(kind, 4), put(16 + body_size, 4), put(now.tv_sec * 1000000000 + now.tv_nsec, 8);
}

static void open_dump(int buffered)
{
    char path[64];
    sprintf(path, "jit-%d.dump", getpid());
    dump = fopen(path, "w+");
    setvbuf(dump, NULL, buffered ? _IOFBF : _IONBF, BUFSIZ);
    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
    put(0x4a695444, 4), put(1, 4), put(40, 4), put(0, 8), put(getpid(), 4), put(0, 8), put(0, 8);
}

static void announce(const char *name, int line, uintptr_t code)
{
    if (map)
        fprintf(map, "%lx %zx %s\n", code, sizeof loop, name);
    if (!dump)
        return;
    put_record_header(2, 32 + sizeof "script.txt");
    put(code, 8), put(1, 8), put(code, 8), put(line, 4), put(0, 4);
    fwrite("script.txt", sizeof "script.txt", 1, dump);
    put_record_header(0, 40 + strlen(name) + 1 + sizeof loop);
    put(getpid(), 4), put(getpid(), 4), put(code, 8), put(code, 8), put(sizeof loop, 8), put(line, 8);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(loop, sizeof loop, 1, dump);
}

static __attribute__((noinline)) void run(void (*code)(long), long ms)
{
    for (long end = thread_ms() + ms; thread_ms() < end;)
        code(1000000);
}

int main(int argc, char **argv)
{
    const char *mode = argv[argc - 1];
    char path[64];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    printf("%d\n", getpid());
    if (strstr(mode, "dump"))
        open_dump(*mode == 'l');
    else if (!strcmp(mode, "fifo"))
        mkfifo(path, 0600);
    else
        map = fopen(strcmp(mode, "link") ? path : "elsewhere", "w");
    if (!strcmp(mode, "link") && symlink(realpath("elsewhere", NULL), path) != 0)
        return 1;

    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, loop, sizeof loop);
    __builtin___clear_cache(code, code + sizeof loop);
    announce("first", 11, (uintptr_t)code);
    if (!strcmp(mode, "fork") && fork())
        return wait(NULL) < 0;
    run((void (*)(long))code, 300);
    if (!strcmp(mode, "fork"))
        _exit(0);
    announce("second", 22, (uintptr_t)code);
    run((void (*)(long))code, 100);
    return 0;
}
