/* spent doctor: what this user can do on this machine, and how to get more. */
#include "cli/reading.h"
#include "collect/probes.h"

struct settings {
    struct table_options table;
};

/* Each remedy once, with what it would give. The probes are in order, so the first is the smallest step. */
static void add_remedies(struct table *table, const struct probe_findings *findings)
{
    AUTO(strings_free) struct strings seen = {0};
    vec_each (result, &findings->results) {
        u32 known = strings_count(&seen);
        if (!result->remedy || strings_add(&seen, result->remedy) < known)
            continue;
        const char *gains = NULL;
        vec_each (other, &findings->results)
            if (other->remedy && strcmp(other->remedy, result->remedy) == 0)
                gains = gains ? table_keep(table, "%s, %s", gains, other->name) : other->name;
        vec_push(&table->notes,
                 table_keep(table, "%s: %s (for %s).", known == 1 ? "Next step" : "Then", result->remedy, gains));
    }
}

static struct error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    AUTO(probe_findings_free) struct probe_findings findings;
    probes_run(&findings);
    AUTO(table_free) struct table *table = table_new();
    table_add_column(table, (struct column){.name = "check", .type = COLUMN_TEXT, .title = "Check"});
    table_add_column(table, (struct column){.name = "works", .type = COLUMN_TEXT, .title = "Works"});
    table_add_column(table,
                     (struct column){.name = "detail", .type = COLUMN_TEXT, .title = "What it gives, or why not"});
    table_add_column(table, (struct column){.name = "remedy", .type = COLUMN_TEXT});
    vec_each (result, &findings.results) {
        table_add_text(table, result->name);
        table_add_text(table, result->works ? "yes" : "no");
        table_add_text(table, result->detail);
        table_add_text(table, result->remedy ?: "");
    }
    vec_push(&table->notes, findings.source ? table_keep(table, "spent will use the %s source.", findings.source)
                                            : "spent cannot record here, but it can read recordings.");
    add_remedies(table, &findings);
    return print_table(table, &settings->table, 0);
}

static const struct command doctor = {
    .name = "doctor",
    .section = SECTION_MACHINE,
    .summary = "Show what this user can profile here, and how to get more",
    .description = "Tries each source and each kernel feature, and names the smallest step that gives more. It changes "
                   "no setting.",
    .examples = EXAMPLES({"spent doctor", "As this user"}, {"sudo spent doctor", "What root would get"}),
    .groups = GROUPS({&table_option_group, offsetof(struct settings, table)}),
    SETTINGS(struct settings),
    .run = run,
};
REGISTER(command, doctor);
