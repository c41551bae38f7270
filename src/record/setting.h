/* What a run's row says about the machine and the job around it. */
#pragma once

#include "profile/profile.h"
#include "record/options.h"

/* This process's rank in an MPI or Slurm job of several, or -1. */
long setting_rank(void);

/* What is recorded, in a word that suits a file's name: the program, or what was attached to. The caller frees it. */
char *setting_subject(const struct record_options *options);

struct run setting_describe(struct profile *profile, const struct record_options *options);

/* Whether the command is what is recorded. With -p or --cgroup it only says for how long. */
static inline bool setting_records_command(const struct record_options *options)
{
    return options->command && !options->request.pids.count && !options->request.cgroup;
}
