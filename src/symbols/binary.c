#include "symbols/binary_contents.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/strings.h"
#include "symbols/frame_info.h"
#include "symbols/locate.h"
#include "symbols/resolver.h"

enum {
    COPY_LIMIT = 4 << 20,   /* Programs up to this size are copied, which is proof against being overwritten... */
    COPY_BUDGET = 48 << 20, /* ...until the copies add up to this. */
    FINGERPRINT_SIZE = 2048,
};

struct binary {
    struct binary_contents contents;
    u64 inode, fingerprint;
    struct frame_info *frame_info;
    struct resolver *variables, *functions;
};

/* What the kernel said of a file, and what stat says of one that is open. */
struct reported_key {
    u64 device, inode, generation, path_hash, build_id_hash;
};
struct opened_key {
    u64 device, inode, size, modified_ns, fingerprint;
};

struct root_key {
    u64 device, inode, mount;
};

struct binaries {
    struct debug_search search;
    VEC(struct binary *) all;
    MAP(struct reported_key, struct binary *) by_report;
    MAP(struct opened_key, struct binary *) by_file;
    MAP(struct root_key, int) roots;
    struct strings strings;
    size_t copied;
};

/* A mapped file that someone truncates would kill the recorder. Read zeros instead; binary_is_intact then says so. */
static void replace_lost_page(int number, siginfo_t *fault, UNUSED void *context)
{
    uintptr_t size = getauxval(AT_PAGESZ);
    u8 *page = (u8 *)fault->si_addr - (uintptr_t)fault->si_addr % size;
    if (fault->si_code != BUS_ADRERR ||
        mmap(page, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
        (void)signal(number, SIG_DFL);
        (void)raise(number);
    }
}

static struct root_key root_key_of(int directory_fd, const char *path)
{
    struct statx status = {0};
    statx(directory_fd, path, AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status);
    return (struct root_key){(u64)status.stx_dev_major << 32 | status.stx_dev_minor, status.stx_ino, status.stx_mnt_id};
}

struct binaries *binaries_new(const struct symbol_paths *paths)
{
    struct binaries *binaries = NEW(struct binaries);
    if (paths)
        binaries->search.paths = *paths;
    *map_at(&binaries->roots, root_key_of(AT_FDCWD, "/")) = -1;
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO}, NULL);
    return binaries;
}

void binaries_free(struct binaries *binaries)
{
    if (!binaries)
        return;
    vec_each (each, &binaries->all) {
        struct binary *binary = *each;
        frame_info_free(binary->frame_info);
        resolver_free(binary->variables);
        resolver_free(binary->functions);
        image_close(&binary->contents.image);
        free(binary);
    }
    map_each (root, &binaries->roots)
        cleanup_close(&root->value);
    vec_free(&binaries->all);
    map_free(&binaries->by_report);
    map_free(&binaries->by_file);
    map_free(&binaries->roots);
    strings_free(&binaries->strings);
    free(binaries);
}

/* One descriptor for each container, where its debug files will be looked for after it has gone. */
static int keep_root(struct binaries *binaries, int root_fd)
{
    if (root_fd < 0)
        return -1;
    int *kept = map_at(&binaries->roots, root_key_of(root_fd, ""));
    if (!*kept)
        *kept = fcntl(root_fd, F_DUPFD_CLOEXEC, 3);
    return *kept;
}

static struct bytes keep_bytes(struct binaries *binaries, const void *data, size_t size)
{
    return strings_bytes(&binaries->strings, strings_add_bytes(&binaries->strings, data, size));
}

static const char *keep_text(struct binaries *binaries, const char *text)
{
    return (const char *)keep_bytes(binaries, text, strlen(text)).data;
}

/* The two ends of an ELF file hold its build-id and the size of every section. */
static u64 fingerprint_of(struct bytes file)
{
    size_t size = min_u64(file.size, FINGERPRINT_SIZE);
    return size ? XXH3_64bits_withSeed(file.data, size, XXH3_64bits(file.data + file.size - size, size)) : 0;
}

static u64 modified_ns_of(const struct stat *status)
{
    return (u64)status->st_mtim.tv_sec * NS_PER_S + (u64)status->st_mtim.tv_nsec;
}

/* Events arrive a little late. A time in the future comes from some other clock, and proves nothing. */
static bool was_modified_since_mapped(const struct stat *status, const struct mapped_file *file)
{
    u64 now = clock_read(CLOCK_REALTIME), modified = modified_ns_of(status);
    return file->pid && file->time && modified <= now && now - modified < excess(clock_now(), file->time);
}

static bool is_the_mapped_file(int fd, const struct mapped_file *file)
{
    struct stat status;
    return locate_has_inode(fd, file) && fstat(fd, &status) == 0 && !was_modified_since_mapped(&status, file);
}

static struct binary *add_binary(struct binaries *binaries, const struct mapped_file *file, const struct image *image)
{
    struct binary *binary = NEW(struct binary);
    struct bytes build_id = image->build_id.size ? image->build_id : file->build_id;
    binary->contents = (struct binary_contents){
        .identity = {.path = keep_text(binaries, file->path),
                     .build_id = keep_bytes(binaries, build_id.data, build_id.size),
                     .size = image->file.size},
        .image = *image,
        .root_fd = -1,
        .search = &binaries->search,
    };
    binary->fingerprint = fingerprint_of(image->file);
    vec_push(&binaries->all, binary);
    return binary;
}

/* Package managers replace files and never overwrite them, but `cp` and some linkers do. */
static void copy_if_at_risk(struct binaries *binaries, struct image *image, const char *path)
{
    size_t size = image->file.size;
    bool packaged = strncmp(path, "/usr/", 5) == 0 || strncmp(path, "/lib", 4) == 0;
    if (packaged || size > COPY_LIMIT || binaries->copied + size > COPY_BUDGET)
        return;
    binaries->copied += size;
    struct bytes copy = {memcpy(reallocate(NULL, size, 1), image->file.data, size), size};
    image_close(image);
    image_parse(image, copy);
    image->storage = IMAGE_ALLOCATED;
}

/* Takes the image. */
static struct binary *adopt(struct binaries *binaries, const struct mapped_file *file, struct image *image, int fd)
{
    struct stat status = {0};
    fstat(fd, &status);
    struct binary **known = map_at(&binaries->by_file, {status.st_dev, status.st_ino, (u64)status.st_size,
                                                        modified_ns_of(&status), fingerprint_of(image->file)});
    if (*known) {
        image_close(image);
        return *known;
    }
    copy_if_at_risk(binaries, image, file->path);
    struct binary *binary = *known = add_binary(binaries, file, image);
    binary->inode = status.st_ino;
    binary->contents.identity.modified_ns = modified_ns_of(&status);
    binary->contents.owner = status.st_uid;
    binary->contents.root_fd = keep_root(binaries, file->root_fd);
    return binary;
}

static struct binary *open_file(struct binaries *binaries, const struct mapped_file *file, const char **problem)
{
    for (int attempt = 0;;) {
        AUTO(close) int fd = locate_next(file, binaries->search.paths.sysroot, &attempt);
        if (fd < 0) {
            if (!*problem)
                *problem = errno == ENOENT ? "it no longer exists" : keep_text(binaries, strerror(errno));
            return NULL;
        }
        struct image image = {0};
        bool copied_here = !file->pid && binaries->search.paths.sysroot;
        if (file->build_id.size || copied_here || is_the_mapped_file(fd, file)) {
            if (!image_open(&image, fd)) {
                *problem = "it is not an ELF file";
                continue;
            }
            if (!file->build_id.size || same_bytes(image.build_id, file->build_id))
                return adopt(binaries, file, &image, fd);
            image_close(&image);
        }
        if (!*problem)
            *problem = "the file that ran has been replaced or deleted";
    }
}

/* Every 64-bit process on a machine has the same vDSO as we do. */
static struct binary *open_vdso(struct binaries *binaries, const struct mapped_file *file, const char **problem)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); // NOLINT(performance-no-int-to-ptr)
    struct image image = {0};
    if (header)
        image_parse(&image, (struct bytes){(const u8 *)header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)});
    bool same =
        file->build_id.size ? same_bytes(image.build_id, file->build_id) : file->pid && file->start > UINT32_MAX;
    if (header && same)
        return add_binary(binaries, file, &image);
    image_close(&image);
    *problem = "it is not this kernel's 64-bit vDSO";
    return NULL;
}

/* A file that is overwritten in place keeps its inode, so the kernel's report of it does not change. */
static bool has_been_overwritten(const struct binary *binary, const struct mapped_file *file)
{
    struct stat status;
    const char *path = file->root_fd < 0 ? file->path : file->path + strspn(file->path, "/");
    if (file->build_id.size || !file->pid ||
        fstatat(file->root_fd < 0 ? AT_FDCWD : file->root_fd, path, &status, 0) < 0)
        return false;
    const struct binary_identity *identity = &binary->contents.identity;
    return status.st_ino == binary->inode && !was_modified_since_mapped(&status, file) &&
           (modified_ns_of(&status) != identity->modified_ns || (u64)status.st_size != identity->size);
}

static char *without_deleted_mark(const char *path)
{
    static const char mark[] = " (deleted)";
    char *copy = text_copy(path);
    char *end = copy + excess(strlen(copy), strlen(mark));
    if (strcmp(end, mark) == 0)
        *end = '\0';
    return copy;
}

struct binary *binaries_open(struct binaries *binaries, const struct mapped_file *file)
{
    AUTO(free) char *path = without_deleted_mark(file->path);
    struct mapped_file tidied = *file;
    tidied.path = path;
    file = &tidied;
    bool vdso = strcmp(path, "[vdso]") == 0;
    struct binary **known = map_at(&binaries->by_report, {vdso ? file->start > UINT32_MAX : file->device, file->inode,
                                                          file->generation, XXH3_64bits(path, strlen(path)),
                                                          XXH3_64bits(file->build_id.data, file->build_id.size)});
    /* A file that could not be opened before may be within reach through this process. */
    if (*known && ((*known)->contents.identity.problem ? !file->pid : !has_been_overwritten(*known, file)))
        return *known;
    const char *problem = NULL;
    struct binary *binary = vdso ? open_vdso(binaries, file, &problem) : open_file(binaries, file, &problem);
    if (binary)
        return *known = binary;
    if (!*known || !(*known)->contents.identity.problem) {
        *known = add_binary(binaries, file, &(struct image){0});
        (*known)->contents.identity.problem = problem;
    }
    return *known;
}

const struct binary_identity *binary_identity(const struct binary *binary)
{
    return &binary->contents.identity;
}

const struct binary_contents *binary_contents(const struct binary *binary)
{
    return &binary->contents;
}

bool binary_is_intact(const struct binary *binary)
{
    return fingerprint_of(binary->contents.image.file) == binary->fingerprint;
}

u64 binary_bias(const struct binary *binary, u64 start, u64 file_offset)
{
    /*
     * A mapping starts on a page boundary, so it may begin within the segment before its own. The first executable
     * segment that ends after the offset is the one.
     */
    const Elf64_Phdr *mapped = NULL;
    vec_each (segment, &binary->contents.image.segments) {
        if (segment->p_type != PT_LOAD || file_offset >= segment->p_offset + segment->p_filesz)
            continue;
        if (!mapped || (!(mapped->p_flags & PF_X) && (segment->p_flags & PF_X)))
            mapped = segment;
    }
    return start - file_offset - (mapped ? mapped->p_vaddr - mapped->p_offset : 0);
}

bool binary_covers(const struct binary *binary, u64 elf_address)
{
    vec_each (segment, &binary->contents.image.segments)
        if (segment->p_type == PT_LOAD && elf_address - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

struct cfi *binary_cfi(struct binary *binary)
{
    if (binary->contents.identity.problem)
        return NULL;
    if (!binary->frame_info)
        binary->frame_info = frame_info_new(&binary->contents);
    return frame_info_cfi(binary->frame_info);
}

char *binary_variable(struct binary *binary, u64 elf_address, u64 *offset)
{
    if (!binary->variables)
        binary->variables = resolver_new(binary, RESOLVE_VARIABLES);
    const char *name = resolver_variable(binary->variables, elf_address, offset);
    return name ? text_copy(name) : NULL;
}

struct bytes binary_bytes(const struct binary *binary)
{
    return binary->contents.image.file;
}

void binary_each_function(struct binary *binary, function_visitor *visit, void *context)
{
    if (!binary->functions)
        binary->functions = resolver_new(binary, RESOLVE_FUNCTIONS);
    symtab_each(resolver_symtab(binary->functions), visit, context);
}
