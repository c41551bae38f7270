/*
 * symbolize FILE: for each ELF address on standard input, prints "FUNCTION<tab>FILE<tab>LINE" for each function in its
 * inline chain, from the innermost, and then an empty line. With FILE "kernel", the addresses are the kernel's.
 */
#include "symbols/kernel.h"
#include "symbols/resolver.h"

static bool read_address(u64 *address)
{
    char line[64];
    if (!fgets(line, sizeof line, stdin))
        return false;
    *address = strtoull(line, NULL, 16);
    return true;
}

static void symbolize_kernel(void)
{
    struct kernel_symbols *symbols = kernel_symbols_new(NULL);
    for (u64 address; read_address(&address);)
        printf("%s\t\t0\n\n", kernel_symbols_find(symbols, address) ?: "");
    kernel_symbols_free(symbols);
}

static void symbolize_file(const char *path)
{
    struct binaries *binaries = binaries_new(NULL);
    struct resolver *resolver =
        resolver_new(binaries_open(binaries, &(struct mapped_file){path, .root_fd = -1}), RESOLVE_CODE);
    AUTO(vec_free) position_vec chain = {0};
    for (u64 address; read_address(&address); putchar('\n'))
        for (resolver_find(resolver, address, &chain); chain.count; chain.count--)
            printf("%s\t%s\t%u\n", vec_last(&chain)->function, vec_last(&chain)->file, vec_last(&chain)->line);
    resolver_free(resolver);
    binaries_free(binaries);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    if (strcmp(argv[1], "kernel") == 0)
        symbolize_kernel();
    else
        symbolize_file(argv[1]);
    return 0;
}
