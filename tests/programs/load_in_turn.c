/* Loads each library, runs its `entry` and unloads it, so that the next takes its place. A child does the same. */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        int (*entry)(int, char **) = library ? (int (*)(int, char **))dlsym(library, "entry") : NULL;
        if (!entry)
            return 1;
        printf("%p\n", (void *)entry);
        pid_t child = fork();
        if (!child)
            _exit(entry(0, NULL));
        entry(0, NULL);
        waitpid(child, NULL, 0);
        dlclose(library);
    }
    return 0;
}
