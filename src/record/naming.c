#include "record/naming.h"

#include "base/clock.h"
#include "record/naming_pool.h"
#include "record/naming_store.h"
#include "symbols/frame_info.h"

#define KERNEL_MODULE_NAME "vmlinux"
#define KERNEL_GENERATED_NAME "[kernel jit]"
#define KERNEL_CODE_LIMIT (UINT64_C(128) << 20)

/* A module has at most one job with the pool. What is asked meanwhile gathers in the next. */
struct queue {
    struct naming_module module;
    struct naming_job *next;
    bool busy;
};

struct naming {
    struct profile *profile;
    struct naming_store store;
    struct naming_pool *pool;
    VEC(struct queue *) queues;
    MAP(const struct binary *, u32) binary_rows;
    MAP(u32, struct queue *) module_queues;
    VEC(struct queue *) asked; /* Those that have a next job. */
    size_t frames_seen, unanswered;
    u8_vec code_kept; /* By frame. */

    /* One queue serves the kernel and all its modules. It is NULL if the kernel is hidden. */
    bool kernel_known;
    u64 kernel_base;
    u32 kernel_generated; /* The module of BPF programs and trampolines. */
    struct queue *kernel;
    struct kernel_modules kernel_modules;
    MAP(u32, u32) kernel_module_rows; /* By name. */
    MAP(u64, u32) kernel_frames;
};

struct naming *naming_new(struct profile *profile, struct writer *writer)
{
    struct naming *naming = NEW(struct naming);
    naming->profile = profile;
    naming->store = (struct naming_store){.profile = profile, .writer = writer};
    naming->pool = naming_pool_new();
    return naming;
}

void naming_free(struct naming *naming)
{
    if (!naming)
        return;
    vec_each (queue, &naming->queues)
        if ((*queue)->busy && (*queue)->module.binary)
            binary_contents((*queue)->module.binary)->search->offline = true;
    naming_pool_free(naming->pool);
    vec_each (queue, &naming->queues) {
        naming_job_free((*queue)->next);
        naming_module_free(&(*queue)->module);
        free(*queue);
    }
    vec_free(&naming->queues);
    map_free(&naming->binary_rows);
    map_free(&naming->module_queues);
    vec_free(&naming->asked);
    vec_free(&naming->code_kept);
    map_free(&naming->store.strings);
    kernel_modules_free(&naming->kernel_modules);
    map_free(&naming->kernel_module_rows);
    map_free(&naming->kernel_frames);
    free(naming);
}

static struct queue *add_queue(struct naming *naming, u32 row, const struct binary *binary)
{
    struct queue *queue = NEW(struct queue);
    queue->module.row = row;
    queue->module.arch = naming->profile->modules.items[row].arch;
    queue->module.binary = binary;
    vec_push(&naming->queues, queue);
    return *map_at(&naming->module_queues, row) = queue;
}

u32 naming_module(struct naming *naming, struct binary *binary)
{
    u32 *row = map_at(&naming->binary_rows, binary);
    if (*row)
        return *row;
    struct profile *profile = naming->profile;
    const struct binary_identity *identity = binary_identity(binary);
    struct module module = {
        .size = identity->size,
        .modified_ns = identity->modified_ns,
        .name = profile_string(profile, basename(identity->path)),
        .path = profile_string(profile, identity->path),
        .build_id = strings_add_bytes(&profile->strings, identity->build_id.data, identity->build_id.size),
        .arch = frame_info_arch(&binary_contents(binary)->image),
        .kind = MODULE_FILE,
    };
    /* Files alike in all of that are one module only if a build-id says so. */
    while (map_find(&naming->module_queues, *row = profile_module(profile, module))) {
        if (module.build_id)
            return *row;
        module.instance++;
    }
    add_queue(naming, *row, binary);
    return *row;
}

/* The job that gathers a queue's questions, for one more. */
static struct naming_job *next_job(struct naming *naming, struct queue *queue)
{
    if (!queue->next) {
        queue->next = NEW(struct naming_job);
        queue->next->module = &queue->module;
        vec_push(&naming->asked, queue);
    }
    naming->unanswered++;
    return queue->next;
}

/* Likewise for a module; NULL unless it is a binary. */
static struct naming_job *next_binary_job(struct naming *naming, u32 module)
{
    struct queue **queue = map_find(&naming->module_queues, module);
    return queue && (*queue)->module.binary ? next_job(naming, *queue) : NULL;
}

/* `name` is NULL for the kernel itself. */
static u32 kernel_module_row(struct profile *profile, const char *name)
{
    AUTO(vec_free) u8_vec storage = {0};
    struct bytes build_id = kernel_build_id(name, &storage);
    struct module module = {.build_id = strings_add_bytes(&profile->strings, build_id.data, build_id.size),
                            .arch = ARCH_NATIVE,
                            .kind = MODULE_KERNEL};
    module.name = module.path = profile_string(profile, name ?: KERNEL_MODULE_NAME);
    /* Otherwise nothing would keep its addresses apart from another kernel's when recordings are merged. */
    module.modified_ns = build_id.size ? 0 : clock_read(CLOCK_REALTIME);
    return profile_module(profile, module);
}

/* Where the kernel was loaded is a secret, so a frame holds an offset; for code of no module, a serial number. */
static u32 disguised_kernel_frame(struct naming *naming, u64 address)
{
    struct profile *profile = naming->profile;
    const struct address_span *span = spans_find(&naming->kernel_modules.index, address);
    if (span) {
        u32 *row = map_at(&naming->kernel_module_rows, span->value);
        *row = *row ?: kernel_module_row(profile, strings_text(&naming->kernel_modules.names, span->value));
        return profile_frame(profile, *row, address - span->start);
    }
    if (address - naming->kernel_base < KERNEL_CODE_LIMIT)
        return profile_frame(profile, naming->kernel->module.row, address - naming->kernel_base);
    naming->kernel_generated = naming->kernel_generated ?: kernel_module_row(profile, KERNEL_GENERATED_NAME);
    return profile_frame(profile, naming->kernel_generated, naming->kernel_frames.count);
}

static u32 add_kernel_frame(struct naming *naming, u64 address)
{
    if (!naming->kernel_known && (naming->kernel_base = kernel_base())) {
        naming->kernel = add_queue(naming, kernel_module_row(naming->profile, NULL), NULL);
        kernel_modules_read(&naming->kernel_modules);
    }
    naming->kernel_known = true;
    if (!naming->kernel)
        return profile_bracketed_frame(naming->profile, ROW_KERNEL);
    u32 frame = disguised_kernel_frame(naming, address);
    struct naming_job *job = next_job(naming, naming->kernel);
    vec_push(&job->frames, {.address = address, .frame = frame});
    return frame;
}

u32 naming_kernel_frame(struct naming *naming, u64 address)
{
    u32 *frame = map_at(&naming->kernel_frames, address);
    if (!*frame)
        *frame = add_kernel_frame(naming, address);
    return *frame;
}

void naming_keep_code(struct naming *naming, u32 frame)
{
    if (frame >= naming->code_kept.count)
        vec_resize(&naming->code_kept, naming->profile->frames.count);
    if (naming->code_kept.items[frame])
        return;
    naming->code_kept.items[frame] = true;
    const struct frame *row = &naming->profile->frames.items[frame];
    struct naming_job *job = next_binary_job(naming, row->module);
    if (job)
        vec_push(&job->sampled, row->address);
}

void naming_revise(struct naming *naming, struct binary *const *binaries)
{
    const struct profile *profile = naming->profile;
    for (u32 row = 1; row < profile->modules.count; row++)
        if (binaries[row])
            add_queue(naming, row, binaries[row])->module.revised = true;
    for (u32 row = 1; row < profile->frames.count; row++) {
        const struct frame *frame = &profile->frames.items[row];
        struct naming_job *job = next_binary_job(naming, frame->module);
        /* A file that could not be read while recording has offsets for addresses. */
        u64 bias = job && !profile->modules.items[frame->module].size
                       ? binary_bias(job->module->binary, frame->address, frame->address)
                       : 0;
        if (job)
            vec_push(&job->frames, {.address = frame->address - bias, .frame = row});
    }
    naming->frames_seen = profile->frames.count;
    AUTO(map_free) MAP(u128, bool) seen = {0};
    for (const struct code *code = vec_last(&profile->codes); code > profile->codes.items; code--) {
        u32 module = profile->functions.items[code->function].module;
        bool *replaced = map_at(&seen, (u128)module << 64 | code->address);
        struct naming_job *job = *replaced ? NULL : next_binary_job(naming, module);
        if (job)
            vec_push(&job->recorded, {code->address, strings_bytes(&profile->strings, code->bytes), 0, code->function});
        *replaced = true;
    }
}

static void hand_over(struct naming *naming)
{
    for (; naming->frames_seen < naming->profile->frames.count; naming->frames_seen++) {
        const struct frame *frame = &naming->profile->frames.items[naming->frames_seen];
        struct naming_job *job = frame->location ? NULL : next_binary_job(naming, frame->module);
        if (job)
            vec_push(&job->frames, {.address = frame->address, .frame = (u32)naming->frames_seen});
    }
    size_t held_back = 0;
    vec_each (each, &naming->asked) {
        struct queue *queue = *each;
        if (queue->busy)
            naming->asked.items[held_back++] = queue;
        else
            naming_pool_submit(naming->pool, TAKE(queue->next));
        queue->busy = true;
    }
    naming->asked.count = held_back;
}

static void store_finished(struct naming *naming, u32 run, u64 deadline)
{
    AUTO(vec_free) naming_jobs finished = {0};
    naming_pool_collect(naming->pool, deadline, &finished);
    vec_each (job, &finished) {
        naming_store_job(&naming->store, *job, run);
        naming->unanswered -= (*job)->frames.count + (*job)->sampled.count + (*job)->recorded.count;
        (*map_find(&naming->module_queues, (*job)->module->row))->busy = false;
        naming_job_free(*job);
    }
}

void naming_update(struct naming *naming, u32 run)
{
    store_finished(naming, run, 0);
    hand_over(naming);
}

size_t naming_wait(struct naming *naming, u32 run, int timeout_ms)
{
    u64 deadline = clock_now() + (u64)timeout_ms * NS_PER_MS;
    for (naming_update(naming, run); naming->unanswered && clock_now() < deadline; hand_over(naming))
        store_finished(naming, run, deadline);
    return naming->unanswered;
}
