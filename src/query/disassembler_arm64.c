/* The text comes from LLVM, which is too large to load for anything else. */
#include <dlfcn.h>

#include <pthread.h>

#include "base/cursor.h"
#include "query/disassembler.h"

#define FEATURES "+v8.7a,+sve2,+mte,+crypto,+fullfp16"

enum {
    OLDEST_LLVM = 12,
    NEWEST_LLVM = 30,
    LLVM_PRINT_HEXADECIMAL = 2,
    OPCODE_BL = 0x25,
};

/* The part of llvm-c/Disassembler.h that is used. */
typedef void *llvm_create(const char *triple, const char *cpu, const char *features, void *, int, void *, void *);
typedef int llvm_set_options(void *context, u64 options);
typedef size_t llvm_decode(void *context, const u8 *bytes, u64 size, u64 address, char *text, size_t room);
typedef void llvm_dispose(void *context);

struct arm64_disassembler {
    struct disassembler base;
    void *library, *context;
    llvm_decode *decode;
};

static void decode(struct disassembler *base, struct bytes code, u64 address, struct disassembly *result)
{
    struct arm64_disassembler *self = (struct arm64_disassembler *)base;
    struct cursor cursor = cursor_over(code);
    u32 word = cursor_u32(&cursor);
    *result = (struct disassembly){.size = (u32)min_u64(code.size, sizeof word)};

    if (word >> 26 == OPCODE_BL)
        result->callee = address + (u64)((i32)(word << 6) >> 4);
    char text[sizeof result->text];
    if (!self->context || !self->decode(self->context, code.data, code.size, address, text, sizeof text))
        (void)snprintf(text, sizeof text, ".inst(0x%08x)", word);
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    memcpy(result->text, text + (*text == ' '), sizeof text - 1);
}

static void close_disassembler(struct disassembler *base)
{
    struct arm64_disassembler *self = (struct arm64_disassembler *)base;
    if (self->context)
        ((llvm_dispose *)dlsym(self->library, "LLVMDisasmDispose"))(self->context);
    free(self);
}

static void *load_llvm(void)
{
    void *library = NULL;
    for (int version = NEWEST_LLVM; version >= OLDEST_LLVM && !library; version--) {
        AUTO(free) char *name = text_format("libLLVM-%d.so.1", version);
        AUTO(free) char *newer_name = text_format("libLLVM.so.%d.1", version);
        library = dlopen(name, RTLD_LAZY) ?: dlopen(newer_name, RTLD_LAZY);
    }
    return library;
}

static bool register_target(void *library)
{
    static const char *const steps[] = {"LLVMInitializeAArch64TargetInfo", "LLVMInitializeAArch64TargetMC",
                                        "LLVMInitializeAArch64Disassembler"};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        void (*step)(void) = (void (*)(void))dlsym(library, steps[i]);
        if (!step)
            return false;
        step();
    }
    return true;
}

struct disassembler *disassembler_open_arm64(void)
{
    /* LLVM's list of targets is its own global state, with no lock. */
    static pthread_mutex_t targets = PTHREAD_MUTEX_INITIALIZER;
    struct arm64_disassembler *self = NEW(struct arm64_disassembler);
    self->base = (struct disassembler){.decode = decode, .close = close_disassembler};
    pthread_mutex_lock(&targets);
    self->library = load_llvm();
    if (self->library && register_target(self->library))
        self->context = ((llvm_create *)dlsym(self->library, "LLVMCreateDisasmCPUFeatures"))(
            "aarch64-linux-gnu", "", FEATURES, NULL, 0, NULL, NULL);
    pthread_mutex_unlock(&targets);
    if (!self->context) {
        self->base.shortcoming = "Install LLVM's library (libllvm14 or later) to see arm64 instructions as text.";
        return &self->base;
    }
    ((llvm_set_options *)dlsym(self->library, "LLVMSetDisasmOptions"))(self->context, LLVM_PRINT_HEXADECIMAL);
    self->decode = (llvm_decode *)dlsym(self->library, "LLVMDisasmInstruction");
    return &self->base;
}
