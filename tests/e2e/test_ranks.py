"""A file for each MPI rank, merged as they are read."""

import pytest

# Nothing leaves this machine.
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader", "--mca", "pml", "ob1",
          "--mca", "oob_tcp_if_include", "lo", "-n", 4]


def test_the_slow_rank_is_named(spent, program):
    result = spent.execute(*MPIRUN, spent.path, program("ranks", cc="mpicc"))
    files = sorted(spent.folder.glob("*.spent"))
    assert len(files) == 4 and "solve" not in result.stderr

    ranks = spent.table("report", "--by", "rank", "--focus", "^solve$", *files)
    assert ranks[0]["rank"] == 2 and sorted(row["rank"] for row in ranks) == [0, 1, 2, 3]
    assert ranks.share(rank=2) == pytest.approx(600 / 1050, abs=.05)
    assert "Rank 2, on" in spent.run("summary", *files).stdout

    merged = spent.table("report", *files)
    apart = [spent.table("report", file).one(function="solve")["self_s"] for file in files]
    assert merged.one(function="solve")["self_s"] == pytest.approx(sum(apart), abs=1e-8)
    assert spent.table("report", "--by", "host", *files).one()["self_s"] == pytest.approx(merged.total(), abs=1e-6)


def test_slurm_ranks_do_not_clash_on_a_named_file(spent):
    spent.shell("for n in 0 1 2; do SLURM_PROCID=$n SLURM_STEP_NUM_TASKS=3 $SPENT -o job.spent true & done; wait")
    ranks = spent.table("report", "--by", "rank", *spent.folder.glob("job*.spent"))
    assert sorted(row["rank"] for row in ranks) == [0, 1, 2]
