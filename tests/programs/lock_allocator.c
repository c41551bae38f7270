/* A library to preload: an allocator that takes a mutex, as jemalloc does, and a constructor that takes another. */
#include <pthread.h>
#include <stddef.h>
#include <unistd.h>

void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size);

static pthread_mutex_t arena_lock = PTHREAD_MUTEX_INITIALIZER, early_lock = PTHREAD_MUTEX_INITIALIZER;

void *malloc(size_t size)
{
    pthread_mutex_lock(&arena_lock);
    void *block = __libc_malloc(size);
    pthread_mutex_unlock(&arena_lock);
    return block;
}

void *calloc(size_t count, size_t size)
{
    pthread_mutex_lock(&arena_lock);
    void *block = __libc_calloc(count, size);
    pthread_mutex_unlock(&arena_lock);
    return block;
}

static void lock_arena(void)
{
    pthread_mutex_lock(&arena_lock);
}

static void unlock_arena(void)
{
    pthread_mutex_unlock(&arena_lock);
}

__attribute__((constructor)) static void start(void)
{
    pthread_atfork(lock_arena, unlock_arena, unlock_arena);
    pthread_mutex_lock(&early_lock);
    pthread_mutex_unlock(&early_lock);
    (void)!write(1, "preloaded\n", 10);
}
