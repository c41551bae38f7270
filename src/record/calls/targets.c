#include "record/calls/targets.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>

#include "collect/procfs.h"
#include "record/calls/functions.h"
#include "symbols/demangle.h"

#define NOT_COUNTED UINT32_MAX

struct module_choice {
    char *text;
    char *real_path; /* If it names a file. */
    bool matched;
};

struct target {
    struct call_target public;
    struct probe_module module;
    u32 first_function;
    bool walks_stack;
    u32 *frames; /* By function: its frame, 0 until one is needed, or NOT_COUNTED. */
};

struct call_targets {
    struct recorder *recorder;
    struct recording *recording;
    VEC(struct module_choice) choices; /* None for the executable. */
    regex_t *pattern;
    VEC(struct target *) targets;
    MAP(struct binary *, struct target *) by_binary;
    MAP(u32, bool) changed;
    u32 function_count;
    bool any_module, any_function;
};

static struct error *compile_pattern(struct call_targets *targets, const char *pattern)
{
    AUTO(free) regex_t *compiled = NEW(regex_t);
    int code = regcomp(compiled, pattern, REG_EXTENDED | REG_NOSUB);
    if (code) {
        char reason[128];
        (void)regerror(code, compiled, reason, sizeof reason);
        return error_usage("'%s' is not a regular expression: %s", pattern, reason);
    }
    targets->pattern = TAKE(compiled);
    return NULL;
}

struct error *call_targets_new(struct recorder *recorder, struct call_targets **targets)
{
    struct call_targets *self = *targets = NEW(struct call_targets);
    self->recorder = recorder;
    self->recording = recorder_recording(recorder);
    const struct record_options *options = self->recording->options;
    AUTO(free) char *list = text_copy(options->call_modules ? options->call_modules : "");
    for (char *rest = list, *name; (name = strsep(&rest, ","));)
        if (*name)
            vec_push(&self->choices, {text_copy(name), strchr(name, '/') ? realpath(name, NULL) : NULL, false});
    return options->call_pattern ? compile_pattern(self, options->call_pattern) : NULL;
}

void call_targets_free(struct call_targets *targets)
{
    vec_each (item, &targets->targets) {
        struct target *target = *item;
        probe_plan_free(&target->public.plan);
        vec_free(&target->public.ranges);
        vec_free(&target->module.segments);
        vec_free(&target->module.functions);
        free(target->frames);
        free(target);
    }
    vec_each (choice, &targets->choices) {
        free(choice->text);
        free(choice->real_path);
    }
    if (targets->pattern)
        regfree(targets->pattern);
    free(targets->pattern);
    vec_free(&targets->choices);
    vec_free(&targets->targets);
    map_free(&targets->by_binary);
    map_free(&targets->changed);
    free(targets);
}

#define WARN(targets, ...) \
    profile_note((targets)->recording->profile, recorder_run((targets)->recorder), NOTE_WARNING, __VA_ARGS__)

/* Choosing */

/* "libz" and "libz.so" both mean libz.so.1.2.13. */
static bool name_means(const char *wanted, const char *name)
{
    size_t length = strlen(wanted);
    return fnmatch(wanted, name, 0) == 0 || (strncmp(wanted, name, length) == 0 && name[length] == '.');
}

static bool is_chosen(struct call_targets *targets, const char *path, const struct plan_request *request)
{
    bool chosen = !targets->choices.count && request->role == MODULE_IS_PROGRAM;
    vec_each (choice, &targets->choices) {
        if (choice->real_path ? strcmp(choice->real_path, path) == 0
                              : name_means(choice->text, basename(path)) || name_means(choice->text, request->name))
            chosen = choice->matched = true;
    }
    return chosen;
}

/* Planning */

static u32 function_frame(struct call_targets *targets, struct target *target, size_t index)
{
    struct profile *profile = targets->recording->profile;
    const struct probe_function *function = &target->module.functions.items[index];
    if (!target->frames[index]) {
        target->frames[index] =
            profile_frame(profile, naming_module(targets->recording->naming, target->public.binary), function->start);
        if (symbol_is_part(function->name)) {
            AUTO(free) char *whole = demangle(function->name);
            AUTO(free) char *name = text_format("%s%s", whole, strstr(function->name, ".part."));
            vec_push(&profile->calls.parts, {target->frames[index], profile_string(profile, name)});
        }
    }
    return target->frames[index] == NOT_COUNTED ? 0 : target->frames[index];
}

/* They work out who is asking from their return address. */
static bool is_loader_request(const char *symbol)
{
    static const char *const names[] = {"dlopen", "dlmopen", "dlsym", "dlvsym"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strncmp(symbol, names[i], strlen(names[i])) == 0 && strchr("@", symbol[strlen(names[i])]))
            return true;
    return false;
}

static void set_probe(struct target *target, u64 address, enum probe_kind probe)
{
    size_t index = vec_partition(&target->module.functions, function, function->start < address);
    struct probe_function *function = &target->module.functions.items[index];
    if (index < target->module.functions.count && function->start == address) {
        function->wanted = true;
        function->probe = probe;
    }
}

static void restore_if_loader_request(void *target, u64 address, UNUSED u64 size, const char *name)
{
    if (is_loader_request(name))
        set_probe(target, address, PROBE_RESTORE);
}

static void choose_probes(struct call_targets *targets, struct target *target, const struct plan_request *request,
                          bool chosen)
{
    bool timed = targets->recording->options->timed;
    if (timed && module_walks_stack(&target->module)) {
        WARN(targets, "--timed only counted the calls of %s, whose garbage collector reads return addresses.",
             target->public.name);
        target->walks_stack = true;
        timed = false;
    }
    target->frames = NEW_ARRAY(u32, target->module.functions.count);
    vec_each (function, &target->module.functions) {
        function->wanted &= chosen;
        function->probe = timed ? PROBE_TIME : PROBE_COUNT;
        if (!function->wanted)
            target->frames[function - target->module.functions.items] = NOT_COUNTED;
    }
    if (request->role == MODULE_IS_LOADER)
        set_probe(target, request->hook - request->bias, PROBE_LIBRARIES);
    else if (request->role == MODULE_IS_AGENT)
        set_probe(target, request->hook - request->bias, timed ? PROBE_TIME : PROBE_COUNT);
    else if (timed)
        binary_each_function(target->public.binary, restore_if_loader_request, target);
}

static void record_plan(struct call_targets *targets, struct target *target)
{
    struct profile *profile = targets->recording->profile;
    u32 patched = 0, skipped = 0;
    vec_each (function, &target->module.functions) {
        size_t index = (size_t)(function - target->module.functions.items);
        if (!function->wanted || target->frames[index] == NOT_COUNTED)
            continue;
        if (function->skipped)
            vec_push(&profile->calls.skips, {function_frame(targets, target, index), function->skipped});
        *(function->skipped ? &skipped : &patched) += 1;
    }
    vec_push(&profile->calls.modules, {naming_module(targets->recording->naming, target->public.binary), patched});
    targets->any_module = true;
    targets->any_function |= patched || skipped;
    if (!patched && !skipped && !targets->pattern)
        WARN(targets, "--calls found no function in %s, which has neither symbols nor unwind tables.",
             target->public.name);
}

static void list_ranges(struct call_target *target, const struct image *image)
{
    u64 page_mask = (u64)getpagesize() - 1;
    vec_each (segment, &image->segments)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            vec_push(&target->ranges, {segment->p_vaddr & ~page_mask, segment->p_vaddr + segment->p_filesz,
                                       PROT_READ | PROT_EXEC | (segment->p_flags & PF_W ? PROT_WRITE : 0)});
}

static struct target *plan_target(struct call_targets *targets, struct binary *binary,
                                  const struct plan_request *request, bool chosen)
{
    struct target *target = NEW(struct target);
    const struct binary_identity *identity = binary_identity(binary);
    target->public.name = basename(identity->path);
    target->public.number = (u32)vec_push(&targets->targets, target);
    target->public.binary = binary;
    target->first_function = targets->function_count;

    AUTO(image_close) struct image image = {0};
    const char *obstacle = image_parse(&image, binary_bytes(binary)) ? image_patch_obstacle(&image) : "cannot be read";
    if (obstacle) {
        WARN(targets, "--calls could not patch %s: it %s.", target->public.name, obstacle);
        return target;
    }
    find_functions(binary, &image, targets->pattern, &target->module);
    choose_probes(targets, target, request, chosen);
    targets->function_count += (u32)target->module.functions.count;
    probe_plan_make(&target->public.plan, &target->module, target->first_function);
    list_ranges(&target->public, &image);
    if (chosen)
        record_plan(targets, target);
    else if (request->role == MODULE_IS_LOADER && !target->public.plan.patches.count)
        WARN(targets, "--calls could not hook %s, so libraries that were loaded later were not counted.",
             target->public.name);
    return target;
}

/* Answering */

struct module_search {
    struct call_targets *targets;
    const struct plan_request *request;
    u32 pid;
    bool done, chosen;
    bool is_node; /* Known by name, since its add-ons may be timed while it is not even planned. */
    struct binary *binary;
    u64 start, end;
};

/* Modules that are patched for the agent's own needs. */
static bool is_needed(const struct call_targets *targets, const struct plan_request *request)
{
    if (request->role == MODULE_IS_AGENT)
        return true;
    if (request->role == MODULE_IS_LOADER)
        return targets->choices.count || targets->recording->options->timed;
    return targets->recording->options->timed &&
           (name_means("libc.so", request->name) || name_means("libdl.so", request->name));
}

/* The module's code is the first at or above its bias. */
static void consider_mapping(void *context, const struct raw_event *event)
{
    struct module_search *search = context;
    struct mapped_file file = event->map.file;
    const struct plan_request *request = search->request;
    if (search->done || file.start < request->bias || !*file.path)
        return;
    search->done = true;
    search->start = file.start;
    search->end = file.end;
    search->is_node = name_means("node", basename(file.path)) || name_means("libnode", basename(file.path));
    if (*file.path != '/')
        return;
    /* The loader runs before a thread has its storage, and so cannot be probed. */
    bool is_ours = strncmp(basename(file.path), "libspent-", strlen("libspent-")) == 0;
    search->chosen = request->role != MODULE_IS_LOADER && !is_ours && is_chosen(search->targets, file.path, request);
    if (!search->chosen && !is_needed(search->targets, request))
        return;
    AUTO(free) char *root = text_format("/proc/%u/root", search->pid);
    AUTO(close) int root_fd = open(root, O_PATH | O_CLOEXEC);
    file.pid = search->pid;
    file.root_fd = root_fd;
    struct binary *binary = binaries_open(search->targets->recording->binaries, &file);
    if (binary_identity(binary)->problem || binary_bias(binary, file.start, event->map.file_offset) == request->bias)
        search->binary = binary;
}

const struct call_target *call_targets_answer(struct call_targets *targets, u32 pid, const struct plan_request *request,
                                              struct plan_reply *reply)
{
    struct module_search search = {.targets = targets, .request = request, .pid = pid};
    if (!procfs_deliver_maps(pid, 0, &(struct raw_sink){consider_mapping, &search}))
        WARN(targets, "--calls could not patch a process whose memory map this user may not read.");
    struct target *target = NULL;
    if (search.binary) {
        struct target **known = map_at(&targets->by_binary, search.binary);
        target = *known = *known ? *known : plan_target(targets, search.binary, request, search.chosen);
    }
    /* It takes a stub's CFI for that of a real signal frame. libgcc's unwinder and LLVM's do not. */
    reply->stop_timing = targets->recording->options->timed && name_means("libunwind.so.8", request->name);
    if (reply->stop_timing)
        WARN(targets, "--timed only counted the calls of a program that uses libunwind.so.8, which it would mislead.");
    if (!search.is_node && !(target && target->walks_stack)) {
        reply->callers_start = search.start;
        reply->callers_end = search.end;
    }
    return target && target->public.plan.patches.count ? &target->public : NULL;
}

const struct call_target *call_targets_find(const struct call_targets *targets, u32 number)
{
    return number < targets->targets.count ? &targets->targets.items[number]->public : NULL;
}

u32 call_targets_frame(struct call_targets *targets, u32 function)
{
    if (function >= targets->function_count)
        return 0;
    size_t after = vec_partition(&targets->targets, target, (*target)->first_function <= function);
    struct target *target = targets->targets.items[after - 1];
    return function_frame(targets, target, function - target->first_function);
}

void call_targets_skip_changed(struct call_targets *targets, u32 function)
{
    u32 frame = call_targets_frame(targets, function);
    if (frame && !map_find(&targets->changed, function)) {
        *map_at(&targets->changed, function) = true;
        vec_push(&targets->recording->profile->calls.skips, {frame, SKIP_CHANGED_IN_MEMORY});
    }
}

void call_targets_finish(struct call_targets *targets)
{
    vec_each (choice, &targets->choices)
        if (!choice->matched)
            WARN(targets, "--calls=%s matched no module that the program loaded; `spent report --by module` has names.",
                 choice->text);
    if (targets->pattern && targets->any_module && !targets->any_function)
        WARN(targets, "No function's name matched '%s', so no calls were counted.",
             targets->recording->options->call_pattern);
}
