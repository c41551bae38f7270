/*
 * Intel's Top-down Microarchitecture Analysis and AMD's pipeline utilisation, from the vendors' event lists and
 * metrics as they are in Linux 6.12's tools/perf/pmu-events. Intel's topdown-* metric registers cannot be sampled, so
 * the general counters' events for the same slots stand in for them.
 */
#include "arch/x86_64/parts.h"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): formulas are joined from pieces. */
/* clang-format off */
#define INTEL_BIG_CORE                                            \
    {"topdown.slots_p", "event=0xa4,umask=0x01", PER_SLOT},        \
    {"topdown.backend_bound_slots", "event=0xa4,umask=0x02", PER_SLOT}, \
    {"uops_retired.slots", "event=0xc2,umask=0x02", PER_SLOT},     \
    {"idq_uops_not_delivered.core", "event=0x9c,umask=0x01", PER_SLOT}
#define THE_REST "1 - retiring - frontend_bound - backend_bound"

static const struct uarch_event sunny_cove[] = {
    INTEL_BIG_CORE,
    {"int_misc.uop_dropping", "event=0x0d,umask=0x10", PER_CYCLE},
    {"int_misc.clears_count", "event=0x0d,umask=0x01,cmask=1,edge", RARE},
    {"idq_uops_not_delivered.cycles_0_uops_deliv.core", "event=0x9c,umask=0x01,cmask=5", PER_CYCLE},
    {"br_misp_retired.all_branches", "event=0xc5", RARE},
    {"machine_clears.count", "event=0xc3,umask=0x01,cmask=1,edge", RARE},
    {"cycle_activity.stalls_mem_any", "event=0xa3,umask=0x14,cmask=20", PER_CYCLE},
    {"cycle_activity.stalls_total", "event=0xa3,umask=0x04,cmask=4", PER_CYCLE},
    {"exe_activity.bound_on_stores", "event=0xa6,umask=0x40,cmask=2", PER_CYCLE},
    {"exe_activity.1_ports_util", "event=0xa6,umask=0x02", PER_CYCLE},
    {"exe_activity.2_ports_util", "event=0xa6,umask=0x04", PER_CYCLE},
    {0},
};

static const struct uarch_event golden_cove[] = {
    INTEL_BIG_CORE,
    {"int_misc.uop_dropping", "event=0xad,umask=0x10", PER_CYCLE},
    {"idq_uops_not_delivered.cycles_0_uops_deliv.core", "event=0x9c,umask=0x01,cmask=6", PER_CYCLE},
    {"topdown.br_mispredict_slots", "event=0xa4,umask=0x08", PER_SLOT},
    {"topdown.memory_bound_slots", "event=0xa4,umask=0x10", PER_SLOT},
    {"uops_retired.heavy", "event=0xc2,umask=0x01", PER_CYCLE},
    {0},
};

static const struct uarch_event lion_cove[] = {INTEL_BIG_CORE, {0}};

#define INTEL_SMALL_CORE                                                   \
    {"cpu_clk_unhalted.core_p", "event=0x3c", PER_CYCLE},                   \
    {"topdown_fe_bound.all", "event=0x71", PER_SLOT},                       \
    {"topdown_be_bound.all", "event=0x74", PER_SLOT},                       \
    {"topdown_fe_bound.frontend_latency", "event=0x71,umask=0x72", PER_SLOT}, \
    {"topdown_bad_speculation.mispredict", "event=0x73,umask=0x04", PER_SLOT}
#define SMALL_CORE_FORMULAS(width)                                          \
    [UARCH_SLOTS] = #width " * cpu_clk_unhalted.core_p",                     \
    [UARCH_RETIRING] = "topdown_retiring.all / slots",                       \
    [UARCH_FRONTEND] = "topdown_fe_bound.all / slots",                       \
    [UARCH_BACKEND] = "topdown_be_bound.all / slots",                        \
    [UARCH_FETCH_LATENCY] = "topdown_fe_bound.frontend_latency / slots",     \
    [UARCH_MISPREDICTS] = "topdown_bad_speculation.mispredict / slots"

static const struct uarch_event gracemont[] = {INTEL_SMALL_CORE, {"topdown_retiring.all", "event=0xc2", PER_SLOT}, {0}};

static const struct uarch_event crestmont[] = {
    INTEL_SMALL_CORE,
    {"topdown_retiring.all", "event=0x72", PER_SLOT},
    {"topdown_bad_speculation.all", "event=0x73", PER_SLOT},
    {0},
};

static const struct uarch_event skymont[] = {
    {"topdown_retiring.all_p", "event=0xc2,umask=0x02", PER_SLOT},
    {"topdown_fe_bound.all_p", "event=0x9c,umask=0x01", PER_SLOT},
    {"topdown_be_bound.all_p", "event=0xa4,umask=0x02", PER_SLOT},
    {"topdown_bad_speculation.all_p", "event=0x73", PER_SLOT},
    {0},
};

#define ZEN(width)                                                                              \
    {"ls_not_halted_cyc", "event=0x76", PER_CYCLE},                                              \
    {"ex_ret_ops", "event=0xc1", PER_SLOT},                                                      \
    {"de_src_op_disp.all", "event=0xaa,umask=0x07", PER_SLOT},                                   \
    {"de_no_dispatch_per_slot.no_ops_from_frontend", "event=0x1a0,umask=0x01", PER_SLOT},        \
    {"de_no_dispatch_per_slot.backend_stalls", "event=0x1a0,umask=0x1e", PER_SLOT},              \
    {"cycles_with_no_ops_from_frontend", "event=0x1a0,umask=0x01,cmask=" #width, PER_CYCLE},     \
    {"ex_ret_brn_misp", "event=0xc3", RARE},                                                     \
    {"ex_no_retire.load_not_complete", "event=0xd6,umask=0xa2", PER_CYCLE},                      \
    {"ex_no_retire.not_complete", "event=0xd6,umask=0x02", PER_CYCLE},                           \
    {"ex_ret_ucode_ops", "event=0x1c2", PER_CYCLE}
/* What these four leave over went to the core's other thread. */
#define ZEN_FORMULAS(width, resyncs) {                                                          \
    [UARCH_SLOTS] = #width " * ls_not_halted_cyc",                                               \
    [UARCH_RETIRING] = "ex_ret_ops / slots",                                                     \
    [UARCH_FRONTEND] = "de_no_dispatch_per_slot.no_ops_from_frontend / slots",                   \
    [UARCH_BACKEND] = "de_no_dispatch_per_slot.backend_stalls / slots",                          \
    [UARCH_BAD_SPECULATION] = "(de_src_op_disp.all - ex_ret_ops) / slots",                       \
    [UARCH_HEAVY] = "retiring * ex_ret_ucode_ops / ex_ret_ops",                                  \
    [UARCH_FETCH_LATENCY] = #width " * cycles_with_no_ops_from_frontend / slots",                \
    [UARCH_MEMORY] = "backend_bound * ex_no_retire.load_not_complete / ex_no_retire.not_complete", \
    [UARCH_MISPREDICTS] = "bad_speculation * ex_ret_brn_misp / (ex_ret_brn_misp + " resyncs ")"}

static const struct uarch_event zen4[] = {ZEN(6), {"resyncs_or_nc_redirects", "event=0x96", RARE}, {0}};
static const struct uarch_event zen5[] = {ZEN(8), {"bp_redirects.resync", "event=0x9f,umask=0x01", RARE}, {0}};

const struct uarch_model x86_64_uarch_models[] = {
    /* Ice Lake, Tiger Lake, Rocket Lake. */
    {"sunny-cove", "GenuineIntel-6-@(6A|6C|7D|7E|8C|8D|A7)", false, sunny_cove, {
        [UARCH_SLOTS] = "topdown.slots_p",
        [UARCH_RETIRING] = "uops_retired.slots / slots",
        [UARCH_FRONTEND] = "(idq_uops_not_delivered.core - int_misc.uop_dropping) / slots",
        [UARCH_BACKEND] = "(topdown.backend_bound_slots + 5 * int_misc.clears_count) / slots",
        [UARCH_BAD_SPECULATION] = THE_REST,
        [UARCH_FETCH_LATENCY] = "(5 * idq_uops_not_delivered.cycles_0_uops_deliv.core - int_misc.uop_dropping) / slots",
        [UARCH_MEMORY] = "backend_bound * (cycle_activity.stalls_mem_any + exe_activity.bound_on_stores) / "
                         "(cycle_activity.stalls_total + exe_activity.1_ports_util + "
                         "retiring * exe_activity.2_ports_util + exe_activity.bound_on_stores)",
        [UARCH_MISPREDICTS] = "bad_speculation * br_misp_retired.all_branches / "
                              "(br_misp_retired.all_branches + machine_clears.count)"}},
    /* Sapphire, Emerald and Granite Rapids, and the big cores of Alder, Raptor and Meteor Lake. */
    {"golden-cove", "GenuineIntel-6-@(8F|CF|AD|AE|97|9A|B7|BA|BF|AA|AC)", false, golden_cove, {
        [UARCH_SLOTS] = "topdown.slots_p",
        [UARCH_RETIRING] = "uops_retired.slots / slots",
        [UARCH_FRONTEND] = "(idq_uops_not_delivered.core - int_misc.uop_dropping) / slots",
        [UARCH_BACKEND] = "topdown.backend_bound_slots / slots",
        [UARCH_BAD_SPECULATION] = THE_REST,
        [UARCH_HEAVY] = "uops_retired.heavy / slots",
        [UARCH_FETCH_LATENCY] = "(6 * idq_uops_not_delivered.cycles_0_uops_deliv.core - int_misc.uop_dropping) / slots",
        [UARCH_MEMORY] = "topdown.memory_bound_slots / slots",
        [UARCH_MISPREDICTS] = "topdown.br_mispredict_slots / slots"}},
    /* Lunar and Arrow Lake. */
    {"lion-cove", "GenuineIntel-6-@(BD|C5|C6)", false, lion_cove, {
        [UARCH_SLOTS] = "topdown.slots_p",
        [UARCH_RETIRING] = "uops_retired.slots / slots",
        [UARCH_FRONTEND] = "idq_uops_not_delivered.core / slots",
        [UARCH_BACKEND] = "topdown.backend_bound_slots / slots",
        [UARCH_BAD_SPECULATION] = THE_REST}},
    /* The small cores of Alder and Raptor Lake, and Alder Lake-N. */
    {"gracemont", "GenuineIntel-6-@(97|9A|B7|BA|BF|BE)", true, gracemont,
     {SMALL_CORE_FORMULAS(5), [UARCH_BAD_SPECULATION] = THE_REST}},
    /* The small cores of Meteor Lake, Sierra Forest and Grand Ridge. */
    {"crestmont", "GenuineIntel-6-@(AA|AC|AF|B6)", true, crestmont,
     {SMALL_CORE_FORMULAS(6), [UARCH_BAD_SPECULATION] = "topdown_bad_speculation.all / slots"}},
    {"skymont", "GenuineIntel-6-@(BD|C5|C6)", true, skymont, {
        [UARCH_SLOTS] = "topdown_retiring.all_p + topdown_fe_bound.all_p + topdown_be_bound.all_p + "
                        "topdown_bad_speculation.all_p",
        [UARCH_RETIRING] = "topdown_retiring.all_p / slots",
        [UARCH_FRONTEND] = "topdown_fe_bound.all_p / slots",
        [UARCH_BACKEND] = "topdown_be_bound.all_p / slots",
        [UARCH_BAD_SPECULATION] = "topdown_bad_speculation.all_p / slots"}},
    /* The rest of family 25 is Zen 3. */
    {"zen4", "AuthenticAMD-25-[16-9A]?", false, zen4, ZEN_FORMULAS(6, "resyncs_or_nc_redirects")},
    {"zen5", "AuthenticAMD-26-*", false, zen5, ZEN_FORMULAS(8, "bp_redirects.resync")},
    {0},
};
/* clang-format on */
/* NOLINTEND(bugprone-suspicious-missing-comma) */
