/* What the files of this folder offer each other. Other layers go through arch_facts(). */
#pragma once

#include "arch/uarch.h"

extern const struct arch_facts arm64_facts;
extern const struct uarch_model arm64_uarch_models[]; /* Ends with {0}. */

bool arm64_decode(struct bytes code, struct instruction *instruction);
enum call_kind arm64_call_before(struct bytes code, size_t offset);
const char *arm64_syscall_name(u64 number);
