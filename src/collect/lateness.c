#include "collect/lateness.h"

enum {
    LEAST_DELAY_NS = 2000
};

void lateness_judge(struct lateness *lateness, u64 late_ns, u64 running_ns, u64 period_ns, struct raw_sample *sample)
{
    u64 usual = lateness->usual_ns ? lateness->usual_ns : min_u64(late_ns, period_ns / 8);
    lateness->usual_ns = late_ns < usual ? usual - usual * 9 / 128 : usual + usual / 128 + 1;
    if (late_ns > 3 * usual + LEAST_DELAY_NS || late_ns > period_ns)
        sample->flags |= SAMPLE_LATE;
    /* A late timer skips the periods that it missed. Those from before the thread's turn were another's. */
    sample->periods = (u32)min_u64(1 + min_u64(late_ns, running_ns) / period_ns, UINT16_MAX);
}

bool code_unmasks_interrupts(const u8 before[16])
{
#if defined(__x86_64__)
    /* `sti` takes effect one instruction later, and paravirtual kernels pad it. `popf` takes effect at once. */
    enum {
        STI = 0xfb,
        POPF = 0x9d
    };
    return memchr(before + 6, STI, 10) || before[15] == POPF;
#else
    enum {
        DAIF_CLEAR = 0xd50340ff,
        WRITE_DAIF = 0xd51b4220,
        WRITE_PMR = 0xd5184600
    };
    u32 instructions[4];
    memcpy(instructions, before, sizeof instructions);
    for (size_t i = 0; i < COUNT_OF(instructions); i++) {
        u32 any_mask = instructions[i] & ~0xf00U, any_register = instructions[i] & ~0x1fU;
        if (any_mask == DAIF_CLEAR || any_register == WRITE_DAIF || any_register == WRITE_PMR)
            return true;
    }
    return false;
#endif
}
