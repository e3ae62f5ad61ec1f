"""`gpucombo run` leaves the job as it would be alone."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.client.logs import filler
from tests.client.machine import CLIENT, CUDNN_ERROR, find_python
from tests.client.terminal import terminal

CRASH = f"raise RuntimeError({CUDNN_ERROR!r})"
# Says when it is ready, counts one signal for half a second, and exits with the count.
COUNT = """
import signal, sys, time
seen = []
signal.signal({}, lambda *_: seen.append(1))
print("ready", flush=True)
while not seen:
    time.sleep(0.01)
time.sleep(0.5)
sys.exit(10 + len(seen))
"""


def wrapped(code, *options):
    return (*CLIENT, "run", *options, "--", sys.executable, "-c", code)


def test_streams_arguments_and_status_pass_through(machine):
    code = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read()); print(sys.argv[1:], file=sys.stderr); exit(7)"
    data = bytes(range(256)) * 20_000

    job = subprocess.run([*wrapped(code), "--", "--help", "a b"], input=data, env=machine.env, capture_output=True)

    assert (job.returncode, job.stdout, job.stderr) == (7, data, b"['--', '--help', 'a b']\n")


def test_the_status_survives_a_reader_that_has_gone(machine):
    code = f"import os; os.write(2, b'RuntimeError: ' + {CUDNN_ERROR!r}.encode()); os._exit(7)"
    with subprocess.Popen(wrapped(code), env=machine.env, stderr=subprocess.PIPE) as job:
        job.stderr.close()
    assert job.returncode == 7


def test_streams_that_share_a_file_keep_their_order(machine):
    code = "import os\nfor n in range(2000): os.write(1 + n % 2, b'%d ' % n)"
    output = subprocess.check_output(wrapped(code), env=machine.env, stderr=subprocess.STDOUT)
    assert list(map(int, output.split())) == list(range(2000))


def test_at_a_terminal_the_job_has_a_terminal_of_the_same_size(machine):
    code = """
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
print("terminals:", *map(os.isatty, (0, 1, 2)), end="\\r50%")
print(input("name? ").upper())
while os.get_terminal_size(2).columns != 133:
    signal.sigwait([signal.SIGWINCH])
"""
    with terminal(machine, *wrapped(code)) as screen:
        screen.wait_for("name? ")
        screen.type("jo\n")
        screen.wait_for("JO")
        screen.resize(133)
        assert screen.wait() == 0
    assert screen.screen == b"terminals: True True True\r50%name? jo\r\nJO\r\n"


def test_ctrl_c_arrives_once(machine):
    with terminal(machine, *wrapped(COUNT.format(signal.SIGINT.value))) as screen:
        screen.wait_for("ready")
        screen.type("\x03")
        assert screen.wait() == 11


@pytest.mark.parametrize(("send", "number"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGUSR1)])
def test_a_signal_to_the_wrapper_or_its_group_arrives_once(machine, send, number):
    command = wrapped(COUNT.format(number.value))
    with subprocess.Popen(command, env=machine.env, stdout=subprocess.PIPE, start_new_session=True) as job:
        job.stdout.readline()
        send(job.pid, number)
        assert job.wait(60) == 11


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_death_by_a_signal_is_passed_on(machine, number):
    assert machine.run(*wrapped(f"import os; os.kill(os.getpid(), {number.value})")).returncode == -number


def test_a_closed_pipe_reaches_the_job(machine):
    command = [*CLIENT, "run", "--", "sh", "-c", "while :; do echo y; done"]
    with subprocess.Popen(command, env=machine.env, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        job.stdout.close()
        assert job.wait(60) == -signal.SIGPIPE


def test_a_process_left_behind_neither_holds_it_up_nor_loses_output(machine):
    command = [*CLIENT, "run", "--", "sh", "-c", "exec 3<&0; (read line <&3; echo $line) & exit 4"]
    with subprocess.Popen(command, env=machine.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        assert job.wait(60) == 4
        assert job.communicate(b"late\n")[0] == b"late\n"


def test_a_missing_command_ends_as_in_a_shell(machine):
    job = machine.gpucombo("run", "--", "no-such-program")
    assert (job.returncode, job.stderr) == (127, "gpucombo: cannot run no-such-program: No such file or directory\n")


@pytest.mark.parametrize("code", ["raise KeyError('label')", f"print({CUDNN_ERROR!r})"])
def test_without_a_gpu_crash_nothing_is_said_or_sent(k80, mock, code):
    job = k80.run(*wrapped(code, "--upload"))
    assert (job.stderr, mock.requests) == (k80.run(sys.executable, "-c", code).stderr, [])


def test_a_multi_rank_crash_is_explained_once(k80, server):
    (k80.root / "rank.py").write_text(f"""
import sys, gpucombo
gpucombo.install()
print("Loss.cu:250: block: [0,0,0], thread: [4,0,0] Assertion `t >= 0 && t < n_classes` failed.", file=sys.stderr)
secret_source_line = 1; {CRASH}
""")
    launcher = "import subprocess, sys\nfor _ in range(3): rank = subprocess.run([sys.executable, 'rank.py'])\n"

    job = k80.run(*wrapped(launcher + "print('out'); rank.check_returncode()", "--format", "json"), GPUCOMBO_UPLOAD="1")

    assert (job.returncode, job.stdout) == (1, "out\n")
    answer = json.loads(job.stderr[job.stderr.index("\n{") :])
    assert (answer["causes"][0]["code"], answer["reinstall"]) == ("user_code", False)
    [report] = k80.stored()
    assert report["trigger"] == "crash"
    assert report["error"].count("t < n_classes") == report["error"].count(CUDNN_ERROR) == 1
    assert "CalledProcessError" not in report["error"]
    assert "secret_source_line" not in report["error"]


def test_a_ranks_crash_is_found_before_megabytes_of_nccl_lines_and_bars(k80, mock):
    (k80.root / "log").write_text(
        f"{filler('training', 500_000)}[rank3]: RuntimeError: {CUDNN_ERROR}\n"
        f"{filler('nccl', 5_000_000)}{filler('bars', 200_000)}"
    )
    k80.gpucombo("run", "--", "sh", "-c", "cat log; exit 1")
    assert json.loads(mock.requests[0][1])["error"] == f"RuntimeError: {CUDNN_ERROR}"


def test_with_a_wrapper_on_each_rank_one_reports(k80, mock):
    for rank in "01":
        k80.run(*wrapped(CRASH), SLURM_JOB_ID="41", SLURM_STEP_NUM_TASKS="2", SLURM_PROCID=rank)
    assert len(mock.requests) == 1


def test_the_jobs_own_interpreter_is_examined(k80, mock):
    (k80.bin / "torchrun").write_text(f"#!{find_python('3.6')}\n{CRASH}\n")
    (k80.bin / "torchrun").chmod(0o755)

    k80.gpucombo("run", "--", "torchrun")
    k80.gpucombo("run", "--", find_python("3.8"), "-c", CRASH)

    assert [json.loads(body)["fingerprint"]["python"] for _, body, _ in mock.requests] == ["3.6", "3.8"]


@pytest.mark.parametrize("fault", [{"GPUCOMBO_SERVER": "nonsense"}, {"GPUCOMBO_HOME": "/dev/null/home"}, {}])
@pytest.mark.slow
def test_the_clients_own_faults_leave_the_status_alone(k80, fault):
    job = k80.run(*wrapped(f"import sys; print('RuntimeError: {CUDNN_ERROR}'); sys.exit(42)", "--upload"), **fault)
    assert job.returncode == 42
    assert "Traceback" not in job.stderr


def test_each_run_of_a_job_gets_one_answer_for_all_its_ranks(k80):
    job = {"WORLD_SIZE": "2", "MASTER_ADDR": "localhost", "MASTER_PORT": "29500"}
    # As in a real job, no rank dies before all have started.
    code = f"""import os, sys, time
open(sys.argv[1] + "-" + str(os.getpid()), "w").close()
while len([name for name in os.listdir() if name.startswith(sys.argv[1])]) < 2:
    time.sleep(0.01)
raise RuntimeError({CUDNN_ERROR!r})"""

    def answers(run):
        with ThreadPoolExecutor() as pool:
            ranks = [pool.submit(k80.gpucombo, "run", "--", sys.executable, "-c", code, run, **job) for _ in range(2)]
        return sum("What to do" in rank.result().stderr for rank in ranks)

    assert [answers("first-run"), answers("second-run")] == [1, 1]
