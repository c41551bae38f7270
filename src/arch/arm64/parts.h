/* What the files of this folder offer each other. Other layers go through arch_facts(). */
#pragma once

#include "arch/arch.h"

extern const struct arch_facts arm64_facts;

bool arm64_decode(struct bytes code, struct instruction *instruction);
enum call_kind arm64_call_before(struct bytes code, size_t offset);
const char *arm64_syscall_name(u64 number);
