/* What the files of this folder offer each other. Other layers go through arch_facts(). */
#pragma once

#include "arch/uarch.h"

extern const struct arch_facts x86_64_facts;
extern const struct uarch_model x86_64_uarch_models[]; /* Ends with {0}. */

bool x86_64_decode(struct bytes code, struct instruction *instruction);
enum call_kind x86_64_call_before(struct bytes code, size_t offset);
const char *x86_64_syscall_name(u64 number);
