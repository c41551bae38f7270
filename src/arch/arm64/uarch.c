/* The first stage of Arm's top-down method for Neoverse cores, from Arm's metrics as they are in Linux's perf. */
#include "arch/arm64/parts.h"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): formulas are joined from pieces. */
/* clang-format off */
#define SLOT_EVENTS                                \
    {"cpu_cycles", "event=0x11", PER_CYCLE},        \
    {"op_retired", "event=0x3a", PER_SLOT},         \
    {"op_spec", "event=0x3b", PER_SLOT},            \
    {"stall_slot_backend", "event=0x3d", PER_SLOT}, \
    {"stall_slot_frontend", "event=0x3e", PER_SLOT}, \
    {"stall_slot", "event=0x3f", PER_SLOT}

static const struct uarch_event with_mispredicts[] = {SLOT_EVENTS, {"br_mis_pred", "event=0x10", RARE}, {0}};
static const struct uarch_event with_flushes[] = {
    SLOT_EVENTS, {"stall_frontend_flush", "event=0x8162", PER_CYCLE}, {0}};

static const struct uarch_event stalled_cycles[] = {
    {"cpu_cycles", "event=0x11", PER_CYCLE},
    {"stall_frontend", "event=0x23", PER_CYCLE},
    {"stall_backend", "event=0x24", PER_CYCLE},
    {0},
};

/* The cycles of recovery from a wrong prediction move from each end's stalls to bad speculation. */
#define FORMULAS(width, miscounted, front_recovery, back_recovery) {                                       \
    [UARCH_SLOTS] = #width " * cpu_cycles",                                                                 \
    [UARCH_RETIRING] = "op_retired / op_spec * (1 - (stall_slot - " miscounted ") / slots)",                \
    [UARCH_FRONTEND] = "(stall_slot_frontend - " miscounted ") / slots - " front_recovery " / cpu_cycles",  \
    [UARCH_BACKEND] = "stall_slot_backend / slots - " back_recovery " / cpu_cycles",                        \
    [UARCH_BAD_SPECULATION] = "(1 - op_retired / op_spec) * (1 - (stall_slot - " miscounted ") / slots) + " \
                              "(" front_recovery " + " back_recovery ") / cpu_cycles"}

const struct uarch_model arm64_uarch_models[] = {
    /* It counts stalled cycles, not slots, and so cannot split the rest. */
    {"neoverse-n1", "41-D0C-*", false, stalled_cycles, {
        [UARCH_SLOTS] = "cpu_cycles",
        [UARCH_FRONTEND] = "stall_frontend / slots",
        [UARCH_BACKEND] = "stall_backend / slots"}},
    {"neoverse-v1", "41-D40-*", false, with_mispredicts, FORMULAS(8, "0", "4 * br_mis_pred", "0")},
    /* Before r0p3, it counts one stalled slot too many in each cycle. */
    {"neoverse-n2-early", "41-D49-r0p[012]", false, with_mispredicts,
     FORMULAS(5, "cpu_cycles", "br_mis_pred", "3 * br_mis_pred")},
    {"neoverse-n2", "41-D49-*", false, with_mispredicts, FORMULAS(5, "0", "br_mis_pred", "3 * br_mis_pred")},
    {"neoverse-v2", "41-D4F-*", false, with_mispredicts, FORMULAS(8, "0", "br_mis_pred", "3 * br_mis_pred")},
    {"neoverse-n3", "41-D8E-*", false, with_flushes, FORMULAS(5, "0", "stall_frontend_flush", "0")},
    {"neoverse-v3", "41-D8[34]-*", false, with_flushes, FORMULAS(10, "0", "stall_frontend_flush", "0")},
    {0},
};
/* clang-format on */
/* NOLINTEND(bugprone-suspicious-missing-comma) */
