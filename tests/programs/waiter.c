/* Waits in one way after another, and prints "FUNCTION SECONDS" for each as it measured it. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clocks.h"

enum {
    WAIT_US = 150000
};

static sem_t go_ahead;
static int pipe_ends[2], client;

#define TIMED(call)                                                \
    do {                                                           \
        long start = WALL_NS();                                    \
        (void)!(call);                                             \
        printf("%s %.6f\n", __func__, (WALL_NS() - start) * 1e-9); \
    } while (0)

__attribute__((noipa)) static void in_sleep(void)
{
    TIMED(usleep(WAIT_US));
}

__attribute__((noipa)) static void on_pipe(void)
{
    char byte;
    TIMED(read(pipe_ends[0], &byte, 1));
}

__attribute__((noipa)) static void on_socket(int fd)
{
    char byte;
    TIMED(read(fd, &byte, 1));
}

__attribute__((noipa)) static void on_semaphore(void)
{
    TIMED(sem_wait(&go_ahead));
}

__attribute__((noipa)) static void on_child(void)
{
    TIMED(wait(NULL));
}

__attribute__((noipa)) static void *release_each(void *unused)
{
    pthread_setname_np(pthread_self(), "releaser");
    usleep(WAIT_US);
    (void)!write(pipe_ends[1], "", 1);
    usleep(WAIT_US);
    (void)!write(client, "", 1);
    usleep(WAIT_US);
    sem_post(&go_ahead);
    return unused;
}

int main(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    client = socket(AF_INET, SOCK_STREAM, 0);
    if (pipe(pipe_ends) || sem_init(&go_ahead, 0, 0) || bind(listener, &address, sizeof address) ||
        listen(listener, 1) || getsockname(listener, &address, &(socklen_t){sizeof address}) ||
        connect(client, &address, sizeof address))
        return 1;
    int server = accept(listener, NULL, NULL);
    in_sleep();
    pthread_t thread;
    pthread_create(&thread, NULL, release_each, NULL);
    on_pipe();
    on_socket(server);
    on_semaphore();
    if (fork() == 0)
        _exit(usleep(WAIT_US));
    on_child();
    return pthread_join(thread, NULL);
}
