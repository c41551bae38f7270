/* Annotates itself through ITT. It holds a small stub of its own, which loads the collector as Intel's does. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "busy_for.h"

struct id {
    unsigned long long words[3];
};

#define FUNCTIONS(X)                                                     \
    X(void *, domain_create, const char *)                               \
    X(void *, string_handle_create, const char *)                        \
    X(void, task_begin, void *, struct id, struct id, void *)            \
    X(void, task_begin_fn, void *, struct id, struct id, void *)         \
    X(void, task_end, void *)                                            \
    X(void, task_begin_overlapped, void *, struct id, struct id, void *) \
    X(void, task_end_overlapped, void *, struct id)                      \
    X(void, frame_begin_v3, void *, struct id *)                         \
    X(void, frame_end_v3, void *, struct id *)                           \
    X(void, marker, void *, struct id, void *, int)                      \
    X(void, thread_set_name, const char *)                               \
    X(void, pause, void)                                                 \
    X(void, resume, void)                                                \
    X(void, sync_create, void *, const char *, const char *, int)        \
    X(void, sync_prepare, void *)                                        \
    X(void, sync_acquired, void *)                                       \
    X(void, sync_releasing, void *)

#define POINTER(result, name, ...) static result (*itt_##name)(__VA_ARGS__);
FUNCTIONS(POINTER)
static void (*itt_fsync_acquired)(void *);

#define ENTRY(result, name, ...) {"__itt_" #name, &itt_##name, NULL, NULL, -1},
static struct {
    const char *name;
    void *pointer, *initial, *fallback;
    int group;
} functions[] = {FUNCTIONS(ENTRY){"__itt_sync_acquired", &itt_fsync_acquired, NULL, NULL, 1 << 5}, {0}};

static struct {
    long header[7];
    pthread_mutex_t mutex;
    void *library, *error_handler, *paths, *functions;
} global = {.functions = functions};

static const struct id none;
static void *domain;

static void *collector_function(const char *variable, const char *name)
{
    void *library = getenv(variable) ? dlopen(getenv(variable), RTLD_LAZY) : NULL;
    if (!library) {
        puts("no collector");
        exit(0);
    }
    return dlsym(library, name);
}

static void begin(const char *name)
{
    itt_task_begin(domain, none, none, itt_string_handle_create(name));
}

__attribute__((noipa)) void busy(long ms)
{
    BUSY_FOR(ms);
}

__attribute__((noipa)) void unseen(long ms)
{
    BUSY_FOR(ms);
}

static void *helper(void *unused)
{
    itt_thread_set_name("a name longer than the kernel's");
    itt_task_begin_fn(domain, none, none, helper);
    busy(100);
    itt_task_end(domain);
    return unused;
}

static void tasks(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, helper, NULL);
    for (int frame = 0; frame < 2; frame++) {
        itt_frame_begin_v3(domain, NULL);
        begin("outer");
        busy(50);
        begin("inner");
        busy(150);
        itt_task_end(domain);
        itt_task_end(domain);
        itt_frame_end_v3(domain, NULL);
    }
    pthread_join(thread, NULL);
    itt_marker(domain, none, itt_string_handle_create("halfway"), 0);
    for (unsigned long long id = 1; id <= 2; id++)
        itt_task_begin_overlapped(domain, (struct id){{id}}, none, itt_string_handle_create("overlapped"));
    for (unsigned long long id = 1; id <= 2; id++)
        itt_task_end_overlapped(domain, (struct id){{id}});
    if (!fork()) {
        begin("never ended");
        busy(100);
        _exit(0);
    }
    wait(NULL);
}

static void pauses(void)
{
    itt_pause();
    for (int round = 0; round < 5; round++) {
        unseen(40);
        itt_resume();
        busy(40);
        itt_pause();
    }
}

static void locks(void)
{
    static int lock;
    itt_sync_create(&lock, "spin lock", "my own lock", 0);
    for (int round = 0; round < 10; round++) {
        itt_sync_prepare(&lock);
        itt_fsync_acquired(&lock); /* As OpenMP's runtime does, from the spin lock underneath. */
        itt_sync_acquired(&lock);
        busy(5);
        itt_sync_releasing(&lock);
    }
}

static void generate_code(void)
{
#if defined(__x86_64__)
    static const unsigned char count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
    static const unsigned count_down[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, count_down, sizeof count_down);
    __builtin___clear_cache(code, code + sizeof count_down);
    unsigned lines[] = {sizeof count_down, 42};
    struct {
        unsigned id;
        const char *name;
        void *address;
        unsigned size, line_count, *lines, class_id;
        const char *class_file, *source_file;
    } method = {1000, "count_down", code, sizeof count_down, 1, lines, 0, NULL, "generated.toy"};
    unsigned (*initialise)(void) = collector_function("INTEL_JIT_PROFILER64", "Initialize");
    unsigned (*notify)(unsigned, void *) = collector_function("INTEL_JIT_PROFILER64", "NotifyEvent");
    if (initialise() != 1 || !notify(13, &method))
        exit(1);
    for (long end = thread_ms() + 200; thread_ms() < end;)
        ((void (*)(long))code)(1000000);
}

int main(int argc, char **argv)
{
    void (*start)(void *, int) = collector_function("INTEL_LIBITTNOTIFY64", "__itt_api_init");
    start(&global, -1);
    domain = itt_domain_create("example");
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "pauses"))
        pauses();
    else if (!strcmp(mode, "locks"))
        locks();
    else if (!strcmp(mode, "jit"))
        generate_code();
    else
        tasks();
    return 0;
}
