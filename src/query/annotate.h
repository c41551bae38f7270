/* One function's machine code and source lines, with the time and events that fell on each. */
#pragma once

#include "query/selection.h"
#include "query/table.h"

enum assembly_syntax {
    SYNTAX_INTEL,
    SYNTAX_ATT,
};

struct annotated_instruction {
    u64 address;
    const char *text; /* With the name of what it calls. "" where the code was not recorded. */
    u32 location;     /* Its innermost source position. Follow `caller` outwards. Never 0. */
    u32 line;         /* An index in `lines`: that of `location`. */
    u64 *weights;     /* By event. Event 0 is time. */
    u64 samples;      /* Of event 0. */

    u32 label;      /* Counted from 1, if a jump within the function lands here; else 0. It is written ".L1". */
    u32 jump_label; /* The label that it jumps to, or 0. */
    u32 block;      /* An index in `blocks`. */
    u32 loop_depth; /* How many loops it is in. */
    bool starts_loop;
    bool starts_part; /* The first of a clone, a cold part or the function's main body. */
};

/* Instructions that always run together. A sample often lands just after the one that was slow, but seldom leaves. */
struct annotated_block {
    u32 first, count; /* Indexes in `instructions`. */
    u64 *weights;
};

/*
 * A source line that has code here. Lines are a tree in depth-first order: the lines of an inlined function follow the
 * line that called it, one level deeper. Siblings are in order of function, file and line.
 */
struct annotated_line {
    u32 location; /* Gives the function, file and line. The line is 0 where the debug info has none. */
    u32 depth;    /* 0 for the function's own lines. */
    u32 parent;   /* An index in `lines`, unless `depth` is 0. */
    u64 *weights; /* Of its own instructions and all those inlined into it. */
};

struct annotation {
    u32 function;
    size_t event_count;
    u64 *weights;                                   /* The sum of the instructions': its row with --no-inline. */
    VEC(struct annotated_instruction) instructions; /* In order of address. */
    VEC(struct annotated_block) blocks;
    VEC(struct annotated_line) lines;
    u32 hottest;    /* The instruction with most time, if there are any. */
    bool has_skid;  /* Cost may show on the instruction after the one that caused it. */
    text_vec notes; /* Sentences to show with it. */
    struct strings strings;
    VEC(u64 *) storage;
};

/* With no instructions if the function has no code of its own that was sampled: see annotate_inlined_places. */
struct annotation *annotate(const struct selection *selection, u32 function, enum assembly_syntax syntax);
void annotation_free(struct annotation *annotation);
DEFINE_CLEANUP(struct annotation, annotation_free)

/* `address,file,line,instruction,self_s,samples,block`, and a column for each event: a row for each instruction. */
struct table *annotation_table(const struct selection *selection, const struct annotation *annotation);

/*
 * Where a function was inlined, with the time that it took there: `function,module,file,line,total_s`. `function` is
 * the one that holds the code, and `table->functions` has its id.
 */
struct table *annotate_inlined_places(const struct selection *selection, u32 function);

/*
 * The functions that a user's word may mean, the hottest first: `choice,function,module,file,self_s`, with their ids in
 * `table->functions`. "NAME@N" picks choice N; "NAME@MODULE" and "NAME@FILE" narrow the list. The error says what is
 * near.
 */
MUST_USE struct error *annotate_candidates(const struct selection *selection, const char *word,
                                           struct table **candidates);
