"""Jobs under launchers: who is which rank, and how many runs share one folder."""

import re
import shutil
import signal
import subprocess

import pytest
from harness import ROOT, TORCH_PYTHON, VRAMSCOPE, built, only, report, run, vramscope
from opencl_harness import SUBJECT, place, place_of
from traces import Scene, record_raw

UNMAPPED = 2
BATCH_SCRIPT = {"SLURM_JOB_ID": 7, "SLURM_PROCID": 0, "SLURM_NTASKS": 8}
STEP = BATCH_SCRIPT | {"SLURM_PROCID": 5, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 8}
OPEN_MPI = {"OMPI_COMM_WORLD_RANK": 2, "OMPI_COMM_WORLD_SIZE": 4, "PMIX_RANK": 2}
TORCHRUN = {"RANK": 1, "WORLD_SIZE": 16, "LOCAL_RANK": 1}


def rank_and_size(trace):
    """The size shows in the ranks that are missing, once there is a second to make it a job."""
    rank = only(report(trace)["processes"])["rank"]
    if rank is None:
        return None
    job = report(trace, Scene(trace.parent, rank=0).save())["job"]
    return rank, job["missing_ranks"][-1]["last"] + 1


def is_sealed(path):
    return "1 sealed already" in vramscope("seal", path).stderr


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        (STEP, (5, 8)),
        (STEP | {"PMIX_RANK": 5}, (5, 8)),
        (BATCH_SCRIPT | OPEN_MPI, (2, 4)),
        (STEP | OPEN_MPI | TORCHRUN, (1, 16)),
        (OPEN_MPI | {"RANK": 0, "WORLD_SIZE": 2}, (2, 4)),
        (STEP | {"RANK": 9, "WORLD_SIZE": 32}, (9, 32)),
        ({"PMI_RANK": 3, "PMI_SIZE": 6}, (3, 6)),
        (BATCH_SCRIPT, None),
        (STEP | {"SLURM_STEP_ID": 4294967290}, None),
        (STEP | {"SLURM_PTY_PORT": 40000}, None),
        (STEP | {"SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 1}, None),
        ({"RANK": "-1"}, None),
        ({"RANK": "2nd"}, None),
    ],
)
def test_the_rank_and_the_size_come_from_the_innermost_launcher(tmp_path, environment, expected):
    assert rank_and_size(record_raw(tmp_path / "out", SUBJECT, **environment)) == expected


@pytest.mark.parametrize("name", ["mpirun", "orted", "pt_elastic"])
def test_a_launcher_that_srun_started_is_no_rank(tmp_path, name):
    (tmp_path / name).symlink_to(SUBJECT)
    assert rank_and_size(record_raw(tmp_path / "out", tmp_path / name, **STEP)) is None


def run_task(number, *words, env=None, **options):
    return vramscope("run", *words, env=STEP | {"SLURM_PROCID": number} | (env or {}), **options)


def ranks_in(folder):
    return [process["rank"] for process in report(folder)["processes"]]


def test_ranks_agree_on_a_default_folder_that_no_other_job_gets(tmp_path):
    for job in (7, 8, 7):
        for number in (1, 0):
            result = run_task(number, SUBJECT, env={"SLURM_JOB_ID": job}, cwd=tmp_path)
            assert result.returncode == 0, result.stderr
    assert [ranks_in(folder) for folder in tmp_path.iterdir()] == [[0, 1]] * 3


def test_a_rank_touches_only_its_own_traces(tmp_path):
    folder = tmp_path / "out"
    unsealed = record_raw(folder, SUBJECT, VRAMSCOPE_LABEL="task10@")
    before = unsealed.read_bytes()
    (folder / "task11@node-1-1.vrs").write_text("ruined")
    first, second = (run_task(number, "-o", folder, SUBJECT) for number in (0, 1))
    assert "recorded 1 process of the job" in first.stderr
    assert "task11" not in first.stderr
    assert (second.returncode, second.stderr) == (0, "")
    assert is_sealed(only(list(folder.glob("task1@*"))))
    assert unsealed.read_bytes() == before


@pytest.mark.parametrize(
    ("step", "speaks"), [("exit=3", True), ("raise=9", True), ("raise=15", False)]
)
def test_a_rank_that_fails_gives_its_summary(tmp_path, step, speaks):
    assert ("peak 4.00 KiB" in run_task(3, "-o", tmp_path, SUBJECT, step).stderr) == speaks


@pytest.mark.parametrize("counter", ["SLURM_RESTART_COUNT", "TORCHELASTIC_RESTART_COUNT"])
def test_a_rank_may_use_its_folder_again_only_after_a_restart(tmp_path, counter):
    starts = [run_task(1, "-o", tmp_path, SUBJECT, env={counter: n}) for n in (0, 1, 1)]
    assert [start.returncode for start in starts] == [0, 0, 2]
    assert ranks_in(tmp_path) == [1, 1]


def test_a_task_is_not_confused_with_the_rank_of_the_same_number(tmp_path):
    """srun starts one torchrun on each node."""
    for node in range(2):
        script = f'for n in 0 1; do LOCAL_RANK=$n RANK=$(({node} * 2 + n)) "$0"; done'
        assert run_task(node, "-o", tmp_path, "sh", "-c", script, SUBJECT).returncode == 0
    assert ranks_in(tmp_path) == [0, 1, 2, 3]


def test_runs_that_no_launcher_started_share_a_folder_when_told_to(tmp_path):
    for _ in range(2):
        result = vramscope("run", "--shared", "-o", tmp_path, SUBJECT)
        assert "recorded 1 process of the job" in result.stderr
    assert ranks_in(tmp_path) == [None, None]
    assert vramscope("run", "-o", tmp_path, SUBJECT).returncode == 2
    assert "--shared needs -o" in vramscope("run", "--shared", SUBJECT).stderr


def test_a_job_is_not_added_to_an_ordinary_recording(record):
    assert run_task(1, "-o", record(SUBJECT).folder, SUBJECT).returncode == 2


def test_a_host_of_the_same_name_may_still_be_writing(tmp_path):
    host = run(SUBJECT, "host").stdout.strip()
    path = Scene(tmp_path, host=host, boot_id="another").save(flags=UNMAPPED, ending=0)
    assert "1 still being written" in vramscope("seal", path).stderr
    assert "sealed 1 trace" in vramscope("seal", "--ended", path).stderr


@pytest.mark.parametrize(
    "parent",
    [
        [],
        ["sh", "-c", '"$@"; exit 7', "sh"],
        ["/usr/bin/python3", "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"],
    ],
)
@pytest.mark.parametrize("unmapped", [0, 1])
def test_the_parent_notes_the_signal(tmp_path, parent, unmapped):
    env = {"VRAMSCOPE_NO_MAPPING": unmapped, "ASAN_OPTIONS": "detect_leaks=0"}
    vramscope("run", "-o", tmp_path, "--", *parent, SUBJECT, "raise=10", env=env)
    process = only(report(tmp_path)["processes"])
    assert (process["ending"], process["signal"], is_sealed(tmp_path)) == ("killed", 10, True)


def test_ranks_that_the_launcher_stopped_get_one_line(tmp_path):
    for number, cause in enumerate([15, 9, 15, 15]):
        run_task(number, "-o", tmp_path, SUBJECT, f"raise={cause}")
    page = vramscope("report", "--top", 3, tmp_path).stdout
    first, rest = page.splitlines()[1:3]
    assert re.match(r"  Failed first: rank 1 on \S+ was killed by signal 9", first)
    assert rest.startswith("    then SIGTERM stopped 3 ranks")
    assert re.findall(r"^==== \S+ rank (\d)", page, re.MULTILINE) == ["0", "1"]


def test_a_death_is_not_written_into_the_trace_of_a_live_namesake(tmp_path):
    """In another container, a live process has the pid of the one that is killed."""
    folder = tmp_path / "out"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = {"VRAMSCOPE_OUTPUT": folder, "VRAMSCOPE_LABEL": "task0@"}
    with subprocess.Popen([SUBJECT, "ready", "cat"], env=env, **pipes) as twin:
        twin.stdout.readline()
        script = 'mv "$0"/task0@* "$0/task0@node-$$-1.vrs"; kill -9 $$'
        assert run_task(1, "-o", folder, "sh", "-c", script, folder).returncode == -9
        process = only(report(folder)["processes"])
        assert (process["ending"], process["signal"]) == ("running", None)


def command_line(launcher, program, is_inside):
    recorder = [VRAMSCOPE, "run"]
    return [*launcher, *recorder, *program] if is_inside else [*recorder, *launcher, *program]


def assert_report_names(tmp_path, ranks, killed, leaking):
    """Returns the site of the leak."""
    folder = only(list(tmp_path.glob("vramscope-*")))
    whole = report(folder)
    job = whole["job"]
    assert (job["ranks"], job["missing_ranks"]) == (ranks, [])
    assert (job["failures"][0]["rank"], job["failure_order_doubt"]) == (killed, None)
    assert [p["signal"] for p in whole["processes"] if p["rank"] == killed] == [signal.SIGKILL]
    outlier = only(job["growth"]["outliers"])
    assert outlier["rank"] == leaking
    lead = vramscope("report", folder).stdout.split("\n\n")[0]
    host = outlier["host"]
    assert f"Failed first: rank {killed} on {host} was killed by signal 9" in lead
    assert f"rank {leaking} on {host} stands out" in lead
    return outlier["sites"][0]


@pytest.mark.unsanitized
@pytest.mark.parametrize("is_inside", [False, True])
def test_open_mpi(tmp_path, is_inside):
    if not shutil.which("mpirun") or not built("opencl_ranks").exists():
        pytest.skip("Open MPI is not installed")
    launcher = "mpirun --allow-run-as-root --oversubscribe --bind-to none -n 4 --mca pml ob1"
    launcher += " --mca btl self,vader --mca oob_tcp_if_include lo"
    command = command_line(launcher.split(), [built("opencl_ranks"), "train"], is_inside)
    result = run(*command, cwd=tmp_path)
    assert result.returncode == 128 + signal.SIGKILL, result.stderr
    site = assert_report_names(tmp_path, ranks=4, killed=2, leaking=1)
    assert (site["bytes"], place(site)[1]) == (200 << 20, place_of("the leak", "ranks.c")[1])


@pytest.mark.torch
@pytest.mark.unsanitized
@pytest.mark.parametrize("is_inside", [False, True])
def test_torchrun(tmp_path, is_inside):
    script = ROOT / "tests" / "programs" / "torch" / "ranks.py"
    options = "--nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0"
    options += " --local-addr 127.0.0.1 --no-python"
    launcher = [TORCH_PYTHON, "-m", "torch.distributed.run", *options.split()]
    command = command_line(launcher, [TORCH_PYTHON, script], is_inside)
    result = run(*command, cwd=tmp_path, env={"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": 1})
    assert "SIGKILL" in result.stderr, result.stderr
    site = assert_report_names(tmp_path, ranks=2, killed=1, leaking=0)
    assert script.read_text().splitlines()[place(site)[1] - 1].endswith("# the leak")
