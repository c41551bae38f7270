/* The input is opened as a program that was mapped, and addresses all over its code are named. */
#include <sys/mman.h>

#include "base/file.h"
#include "symbols/resolver.h"

enum {
    PROBES = 24
};

static void probe(struct resolver *resolver, u64 address)
{
    AUTO(vec_free) position_vec chain = {0};
    AUTO(vec_free) u64_vec boundaries = {0};
    resolver_find(resolver, address, &chain);
    vec_each (position, &chain)
        if (!*position->function || !position->file || !position->declared_file)
            abort();
    u64 start, end;
    if (resolver_bounds(resolver, address, &start, &end))
        resolver_boundaries(resolver, start, end, &boundaries);
    resolver_slot_name(resolver, address);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    AUTO(close) int fd = memfd_create("binary", 0);
    AUTO(free) char *path = text_format("/proc/self/fd/%d", fd);
    if (!file_write_all(fd, data, size))
        abort();
    struct binaries *binaries = binaries_new(NULL);
    struct binary *binary = binaries_open(binaries, &(struct mapped_file){path, .root_fd = -1});
    struct resolver *resolver = resolver_new(binary, RESOLVE_CODE);
    vec_each (section, &binary_contents(binary)->image.sections)
        for (u64 i = 0; (section->header.sh_flags & SHF_EXECINSTR) && i < PROBES; i++)
            probe(resolver, section->header.sh_addr + section->header.sh_size / PROBES * i);
    resolver_free(resolver);
    binaries_free(binaries);
    return 0;
}
