#include "agent/locks/real.h"

#include <dlfcn.h>
#include <errno.h>

struct real_functions real;

/* Runs before main(), in the constructor or in the hook of an earlier one, so later hooks never need the loader. */
static void find_real_functions(void)
{
    int saved_errno = errno;
#define FIND(name) real.name = (__typeof__(real.name))dlsym(RTLD_NEXT, #name);
    EACH_HOOKED(FIND)
#if defined(__x86_64__)
    real.old_cond_wait = (__typeof__(real.old_cond_wait))dlvsym(RTLD_NEXT, "pthread_cond_wait", "GLIBC_2.2.5");
    real.old_cond_timedwait =
        (__typeof__(real.old_cond_timedwait))dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.2.5");
#endif
    errno = saved_errno;
}

__attribute__((constructor)) static void start(void)
{
    static bool found;
    if (!SHARED_READ(found)) {
        find_real_functions();
        SHARED_WRITE(found, true);
    }
    agent_start("locks", &locks_layout, NULL);
}

struct shared_thread *start_tracing(void)
{
    if (!*agent.attached)
        start();
    return agent_is_recording() ? agent_thread() : NULL;
}
