/* echo_server SECONDS: eight server threads answer eight client threads over loopback. It prints the requests. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PAIRS = 8,
    NUMBERS = 256
};

static struct sockaddr_in address = {.sin_family = AF_INET};
static int listener;
static atomic_long requests;

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static void *serve(void *unused)
{
    int numbers[NUMBERS], fd = accept(listener, NULL, NULL);
    while (recv(fd, numbers, sizeof numbers, MSG_WAITALL) > 0) {
        qsort(numbers, NUMBERS, sizeof *numbers, compare);
        send(fd, numbers, sizeof numbers, 0);
    }
    return unused;
}

static void *ask(void *unused)
{
    int numbers[NUMBERS], fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, &address, sizeof address) < 0)
        exit(1);
    for (unsigned seed = 1;; requests++) {
        for (int i = 0; i < NUMBERS; i++)
            numbers[i] = rand_r(&seed) % 1000;
        if (send(fd, numbers, sizeof numbers, 0) < 0 || recv(fd, numbers, sizeof numbers, MSG_WAITALL) <= 0)
            return unused;
    }
}

int main(int argc, char **argv)
{
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    listener = socket(AF_INET, SOCK_STREAM, 0);
    if (argc < 2 || bind(listener, &address, sizeof address) || listen(listener, PAIRS) ||
        getsockname(listener, &address, &(socklen_t){sizeof address}))
        return 1;
    pthread_t thread;
    for (int i = 0; i < 2 * PAIRS; i++)
        pthread_create(&thread, NULL, i % 2 ? ask : serve, NULL);
    sleep(atoi(argv[1]));
    printf("%ld\n", requests);
}
