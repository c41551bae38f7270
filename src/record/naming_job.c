#include "record/naming_job.h"

#include <sys/stat.h>

#include "base/cursor.h"
#include "base/file.h"
#include "profile/profile.h"
#include "profile/source_file.h"
#include "symbols/locate.h"

enum {
    CODE_LIMIT = 1 << 20, /* A larger function's code is not kept. */
    X86_CALL = 0xe8,
    X86_JUMP = 0xe9,
    X86_INDIRECT = 0xff,
    X86_CALL_THROUGH_SLOT = 0x15,
    X86_JUMP_THROUGH_SLOT = 0x25,
    X86_TWO_BYTES = 0x0f,
    X86_BRANCH = 0x80,
    ARM64_B_OR_BL = 0x05,
};

static struct chain add_row(struct naming_job *job, const char *name, u32 flags)
{
    return (struct chain){(u32)vec_push(&job->positions, {name, "", "", .flags = flags}), 1};
}

static struct chain add_chain(struct naming_job *job, u64 address)
{
    u32 first = (u32)job->positions.count;
    resolver_find(job->module->resolver, address, &job->positions);
    return (struct chain){first, (u32)job->positions.count - first};
}

static void add_target(struct naming_job *job, const struct named_code *code, u64 address, bool is_slot)
{
    struct naming_module *module = job->module;
    if (address - code->address < code->bytes.size || !(module->revised || binary_covers(module->binary, address)) ||
        map_find(&module->kept_targets, address))
        return;
    *map_at(&module->kept_targets, address) = true;
    const char *name = (is_slot ? resolver_slot_name : resolver_entry_name)(module->resolver, address);
    if (name)
        vec_push(&job->targets, {address, name});
}

/* Bytes that merely look like a call cost at most a name that nothing uses, so there is no need to decode. */
static void add_x86_64_targets(struct naming_job *job, const struct named_code *code)
{
    const u8 *bytes = code->bytes.data;
    for (size_t at = 0; at + 5 <= code->bytes.size; at++) {
        u8 before = at ? bytes[at - 1] : 0, last = bytes[at];
        bool slot = before == X86_INDIRECT && (last == X86_CALL_THROUGH_SLOT || last == X86_JUMP_THROUGH_SLOT);
        if (slot || last == X86_CALL || last == X86_JUMP || (before == X86_TWO_BYTES && (last & 0xf0) == X86_BRANCH)) {
            struct cursor displacement = cursor_from(code->bytes, at + 1);
            add_target(job, code, code->address + at + 5 + (u64)(i32)cursor_u32(&displacement), slot);
        }
    }
}

static void add_arm64_targets(struct naming_job *job, const struct named_code *code)
{
    struct cursor cursor = cursor_over(code->bytes);
    for (u64 address = code->address; cursor_left(&cursor); address += 4) {
        u32 word = cursor_u32(&cursor);
        if ((word >> 26 & 0x1f) == ARM64_B_OR_BL)
            add_target(job, code, address + (u64)((i32)(word << 6) >> 4), false);
    }
}

static void add_source(struct naming_job *job, const char *path)
{
    bool *kept = map_at(&job->module->kept_sources, path);
    if (*kept || *path != '/')
        return;
    *kept = true;
    const struct binary_contents *binary = binary_contents(job->module->binary);
    AUTO(close) int fd = locate_in_root(binary->root_fd, path);
    struct stat status;
    /* The binary chose the path, so even a digest is taken only of what its owner could read. */
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_size > SOURCE_FILE_LIMIT ||
        (status.st_uid != binary->owner && !(status.st_mode & S_IROTH)))
        return;
    AUTO(file_unmap) struct bytes text = {0};
    u64 modified_ns = (u64)status.st_mtim.tv_sec * NS_PER_S + (u64)status.st_mtim.tv_nsec;
    if (file_map(fd, &text))
        vec_push(&job->sources, {path, source_file_digest(text), modified_ns > binary->identity.modified_ns});
}

static void describe_code(struct naming_job *job, struct named_code code)
{
    AUTO(vec_free) u64_vec boundaries = {0};
    resolver_boundaries(job->module->resolver, code.address, code.address + code.bytes.size, &boundaries);
    vec_each (address, &boundaries)
        vec_push(&job->lines, {*address, add_chain(job, *address)});
    code.line_count = (u32)boundaries.count;
    vec_push(&job->codes, code);
    (job->module->arch == ARCH_ARM64 ? add_arm64_targets : add_x86_64_targets)(job, &code);
}

static void add_code(struct naming_job *job, u64 sampled)
{
    struct naming_module *module = job->module;
    u64 start, end;
    if (!module->arch || !resolver_bounds(module->resolver, sampled, &start, &end) || end - start > CODE_LIMIT ||
        map_find(&module->kept_code, start))
        return;
    *map_at(&module->kept_code, start) = true;
    struct bytes bytes = image_read(&binary_contents(module->binary)->image, start, end - start);
    if (bytes.size)
        describe_code(job, (struct named_code){.address = start, .bytes = bytes});
}

static void name_kernel_frames(struct naming_job *job)
{
    struct naming_module *module = job->module;
    if (!module->kernel)
        module->kernel = kernel_symbols_new(NULL);
    vec_each (frame, &job->frames) {
        const char *name = kernel_symbols_find(module->kernel, frame->address);
        frame->chain = name ? add_row(job, name, 0) : add_row(job, ROW_UNKNOWN, FUNCTION_BRACKETED);
    }
}

static void name_binary_frames(struct naming_job *job)
{
    struct naming_module *module = job->module;
    if (!module->resolver)
        module->resolver = resolver_new(module->binary, RESOLVE_CODE);
    vec_each (frame, &job->frames)
        frame->chain = add_chain(job, frame->address);
    size_t first_sampled = job->positions.count;
    vec_each (address, &job->sampled) {
        add_code(job, *address);
        add_chain(job, *address); /* For its source files, in case it has no code that can be kept. */
    }
    for (size_t i = first_sampled; i < job->positions.count; i++)
        add_source(job, job->positions.items[i].file);
    vec_each (code, &job->recorded)
        describe_code(job, *code);
    resolver_take_notes(module->resolver, &job->notes);
}

static void give_up(struct naming_job *job, const char *problem)
{
    job->codes.count = job->targets.count = job->sources.count = 0;
    struct chain unknown = add_row(job, ROW_UNKNOWN, FUNCTION_BRACKETED);
    vec_each (frame, &job->frames)
        frame->chain = unknown;
    vec_push(&job->notes,
             text_format("Names are missing for %s: %s.", binary_identity(job->module->binary)->path, problem));
}

void naming_job_run(struct naming_job *job)
{
    const struct binary *binary = job->module->binary;
    if (!binary) {
        name_kernel_frames(job);
    } else if (binary_identity(binary)->problem && !job->module->revised) {
        give_up(job, binary_identity(binary)->problem);
    } else {
        if (binary_is_intact(binary))
            name_binary_frames(job);
        if (!binary_is_intact(binary))
            give_up(job, "it was overwritten while it was being profiled");
    }
}

void naming_job_free(struct naming_job *job)
{
    if (!job)
        return;
    vec_free(&job->frames);
    vec_free(&job->sampled);
    vec_free(&job->recorded);
    vec_free(&job->positions);
    vec_free(&job->codes);
    vec_free(&job->lines);
    vec_free(&job->targets);
    vec_free(&job->sources);
    vec_each (note, &job->notes)
        free(*note);
    vec_free(&job->notes);
    free(job);
}

void naming_module_free(struct naming_module *module)
{
    resolver_free(module->resolver);
    kernel_symbols_free(module->kernel);
    map_free(&module->kept_code);
    map_free(&module->kept_targets);
    map_free(&module->kept_sources);
}
