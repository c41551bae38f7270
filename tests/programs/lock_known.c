/* Each mode uses locks in a known way. Those that time themselves print what they measured, as JSON. */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#define SITE __attribute__((noipa))

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, other = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spinlock;
static sem_t semaphore;
static char kind;
static atomic_int round_number;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    assert(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

/* Macros, so that the call site is the function that uses them. */
#define take(reading)                               \
    (kind == 'm'   ? pthread_mutex_lock(&mutex)     \
     : kind == 'p' ? pthread_spin_lock(&spinlock)   \
     : kind == 's' ? sem_wait(&semaphore)           \
     : (reading)   ? pthread_rwlock_rdlock(&rwlock) \
                   : pthread_rwlock_wrlock(&rwlock))
#define give()                                      \
    (kind == 'm'   ? pthread_mutex_unlock(&mutex)   \
     : kind == 'p' ? pthread_spin_unlock(&spinlock) \
     : kind == 's' ? sem_post(&semaphore)           \
                   : pthread_rwlock_unlock(&rwlock))

enum {
    ROUNDS = 10
};

static double waited, held;

SITE static void victim(void)
{
    double asked = now();
    take(kind == 'w');
    waited += now() - asked;
    give();
    round_number++;
}

SITE static void culprit(void)
{
    take(kind == 'r');
    double taken = now();
    round_number++;
    usleep(50000);
    held += now() - taken;
    give();
}

/* It takes the lock far more often than the culprit, but never while the victim wants it. */
SITE static void bystander(void)
{
    take(0);
    give();
    __asm__ volatile("");
}

static void *suffer(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        while (round_number != 2 * i + 1)
            usleep(200);
        victim();
    }
    return unused;
}

static void contend(void)
{
    pthread_spin_init(&spinlock, 0);
    sem_init(&semaphore, 0, 1);
    pthread_t thread = start(suffer, NULL);
    for (int i = 0; i < ROUNDS; i++) {
        for (int j = 0; j < 10; j++)
            bystander();
        culprit();
        while (round_number != 2 * i + 2)
            usleep(200);
    }
    pthread_join(thread, NULL);
    printf("{\"wait\": %f, \"hold\": %f}\n", waited, held);
}

SITE static void *hammer(void *count)
{
    for (long i = 0; i < (long)count; i++) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
    return NULL;
}

/* 2 x 200,000 at once, then 3,000 brief threads of 10 each, then 3 children of 100 each. */
static void count(void)
{
    pthread_t thread = start(hammer, (void *)200000);
    hammer((void *)200000);
    pthread_join(thread, NULL);
    for (int i = 0; i < 3000; i++)
        pthread_join(start(hammer, (void *)10), NULL);
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            hammer((void *)100);
            _exit(0);
        }
        wait(NULL);
    }
}

static void unlock_on_cancel(void *lock)
{
    assert(pthread_mutex_unlock(lock) == 0);
}

SITE static void *wait_for_ever(void *lock)
{
    pthread_mutex_lock(lock);
    pthread_cleanup_push(unlock_on_cancel, lock);
    for (;;)
        pthread_cond_wait(&condition, lock);
    pthread_cleanup_pop(1);
    return NULL;
}

static void *wait_on_semaphore(void *unused)
{
    sem_wait(&semaphore);
    return unused;
}

static void *die_holding(void *lock)
{
    pthread_mutex_lock(lock);
    return NULL;
}

static void make_mutex(pthread_mutex_t *lock, int type, int robust)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setrobust(&attributes, robust);
    pthread_mutex_init(lock, &attributes);
}

static void cancel(pthread_t thread)
{
    void *result;
    usleep(100000);
    pthread_cancel(thread);
    assert(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
}

#if defined(__x86_64__)
int old_init(pthread_cond_t *, void *), old_timedwait(pthread_cond_t *, pthread_mutex_t *, const struct timespec *);
__asm__(".symver old_init, pthread_cond_init@GLIBC_2.2.5\n.symver old_timedwait, pthread_cond_timedwait@GLIBC_2.2.5");
#endif

/* The calls whose results a hook could change. */
SITE static void corners(void)
{
    static pthread_mutex_t checked, recursive, robust;
    static mtx_t c11;
    struct timespec past = {1, 0}, bad = {0, -1};
    make_mutex(&checked, PTHREAD_MUTEX_ERRORCHECK, 0);
    assert(pthread_mutex_unlock(&checked) == EPERM && pthread_mutex_lock(&checked) == 0);
    assert(pthread_mutex_lock(&checked) == EDEADLK && pthread_mutex_unlock(&checked) == 0);
    cancel(start(wait_for_ever, &checked));

    make_mutex(&recursive, PTHREAD_MUTEX_RECURSIVE, 0);
    double before = now();
    for (int i = 0; i < 3; i++)
        assert(pthread_mutex_lock(&recursive) == 0);
    usleep(50000);
    for (int i = 0; i < 3; i++)
        assert(pthread_mutex_unlock(&recursive) == 0);
    printf("{\"recursive\": %f}\n", now() - before);

    make_mutex(&robust, PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST);
    pthread_join(start(die_holding, &robust), NULL);
    assert(pthread_mutex_lock(&robust) == EOWNERDEAD && pthread_mutex_unlock(&robust) == 0);
    assert(pthread_mutex_lock(&robust) == ENOTRECOVERABLE);

    errno = EXDEV;
    assert(pthread_mutex_timedlock(&mutex, &past) == 0 && pthread_mutex_timedlock(&mutex, &past) == ETIMEDOUT);
    for (int i = 0; i < 5; i++)
        assert(pthread_mutex_trylock(&mutex) == EBUSY);
    assert(pthread_cond_timedwait(&condition, &mutex, &past) == ETIMEDOUT && errno == EXDEV);
#if defined(__x86_64__)
    pthread_cond_t old;
    assert(old_init(&old, NULL) == 0 && old_timedwait(&old, &mutex, &past) == ETIMEDOUT);
#endif
    assert(pthread_mutex_unlock(&mutex) == 0 && pthread_rwlock_timedwrlock(&rwlock, &bad) == EINVAL);

    sem_init(&semaphore, 0, 0);
    assert(sem_trywait(&semaphore) == -1 && errno == EAGAIN);
    assert(sem_timedwait(&semaphore, &past) == -1 && errno == ETIMEDOUT);
    cancel(start(wait_on_semaphore, NULL));
    assert(mtx_init(&c11, mtx_timed) == thrd_success && mtx_lock(&c11) == thrd_success);
    assert(mtx_trylock(&c11) == thrd_busy && mtx_timedlock(&c11, &past) == thrd_timedout && mtx_unlock(&c11) == 0);
}

static pthread_mutex_t *buckets;

SITE static void touch_bucket(long index, useconds_t pause)
{
    pthread_mutex_lock(&buckets[index]);
    if (pause)
        usleep(pause);
    pthread_mutex_unlock(&buckets[index]);
    __asm__ volatile("");
}

static void *touch_hot_bucket(void *index)
{
    for (int i = 0; i < 10; i++)
        touch_bucket((long)index, 10000);
    return NULL;
}

/* Every lock is taken once, and then the last is contended. */
static void many(long total)
{
    buckets = calloc((size_t)total, sizeof *buckets);
    for (long i = 0; i < total; i++)
        touch_bucket(i, 0);
    pthread_t thread = start(touch_hot_bucket, (void *)(total - 1));
    touch_hot_bucket((void *)(total - 1));
    pthread_join(thread, NULL);
}

static pthread_barrier_t barrier;

static void *touch_all_buckets(void *unused)
{
    for (long i = 0; i < 64; i++)
        touch_bucket(i, 0);
    pthread_barrier_wait(&barrier);
    return unused;
}

/* 2,000 threads at once, each of which takes 64 locks. */
static void crowd(void)
{
    static pthread_t threads[2000];
    buckets = calloc(64, sizeof *buckets);
    pthread_barrier_init(&barrier, NULL, 2000);
    for (int i = 0; i < 2000; i++)
        threads[i] = start(touch_all_buckets, NULL);
    for (int i = 0; i < 2000; i++)
        pthread_join(threads[i], NULL);
}

SITE static void *lock_backwards(void *unused)
{
    pthread_mutex_lock(&other);
    round_number++;
    pthread_mutex_lock(&mutex);
    return unused;
}

SITE static void deadlock(void)
{
    pthread_mutex_lock(&mutex);
    start(lock_backwards, NULL);
    while (!round_number)
        usleep(1000);
    ualarm(400000, 0);
    pthread_mutex_lock(&other);
    abort();
}

/* Overwrites the agent's memory with small numbers and large ones, as a wild pointer might. */
static void scribble(void)
{
    hammer((void *)1000);
    char line[512];
    unsigned long first = 0, end = 0;
    for (FILE *maps = fopen("/proc/self/maps", "r"); !first && fgets(line, sizeof line, maps);)
        if (strstr(line, "memfd:spent"))
            sscanf(line, "%lx-%lx", &first, &end);
    assert(first);
    static const unsigned masks[] = {0x1, 0xff, 0x7fff, 0xffffffff};
    for (unsigned pass = 0, state = 1; pass < 4; pass++) {
        for (unsigned *word = (unsigned *)first; word < (unsigned *)end; word++)
            *word = (state = state * 1664525 + 1013904223) >> (pass < 3 ? 12 : 0) & masks[pass];
        usleep(100000);
    }
    _exit(0);
}

/* Goes on locking, forking and starting programs after the recorder has been killed. */
static void orphan(void)
{
    pid_t recorder = getppid();
    hammer((void *)1000);
    kill(recorder, SIGKILL);
    while (getppid() == recorder)
        usleep(1000);
    count();
    assert(system("true") == 0);
    puts("unharmed");
}

enum {
    STRIPES = 12000
};

static pthread_mutex_t stripes[STRIPES];

/* Keeps many rows changing for 2 s, rests for longer than a flush takes to come, and kills the recorder. */
static void abandon(void)
{
    long rounds = 0;
    for (double end = now() + 2; now() < end; rounds++, usleep(50000)) {
        for (int i = 0; i < STRIPES; i++) {
            pthread_mutex_lock(&stripes[i]);
            pthread_mutex_unlock(&stripes[i]);
        }
    }
    sleep(3);
    printf("%ld\n", rounds * STRIPES);
    kill(getppid(), SIGKILL);
}

int main(int argc, char **argv)
{
    const char *mode = argv[1];
    if (strcmp(mode, "contend") == 0) {
        kind = argv[2][0];
        contend();
    } else if (strcmp(mode, "many") == 0) {
        many(atol(argv[2]));
    } else if (strcmp(mode, "drop") == 0) {
        assert(setgid(65534) == 0 && setuid(65534) == 0);
        execv(argv[0], (char *[]){argv[0], "hammer", NULL});
    } else if (strcmp(mode, "hammer") == 0) {
        closefrom(3);
        hammer((void *)1000);
    } else {
        void (*const modes[])(void) = {count, crowd, corners, deadlock, scribble, orphan, abandon};
        const char *const names[] = {"count", "crowd", "corners", "deadlock", "scribble", "orphan", "abandon"};
        for (size_t i = 0; i < sizeof names / sizeof *names; i++)
            if (strcmp(mode, names[i]) == 0)
                modes[i]();
    }
    return argc < 2;
}
