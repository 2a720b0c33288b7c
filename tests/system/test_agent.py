"""The agent's shell half and the board's cache, on BusyBox under each shell that boards have, and on toybox."""

import contextlib
import hashlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from farm.boards.enrolment import Contact, Enrolment
from farm.common.settings import Settings
from farm.errors import BoardLost, LabError
from farm.models.bundle import Bundle
from farm.runtimes.harness import Launch
from farm.store.blobs import BlobStore
from farm.worker.board_cache import BoardCache
from farm.worker.connections import Connection
from farm.worker.probing import probe_board
from farm.worker.remote_agent import BoardTaken, Interrupted, RemoteAgent, ResultsTooLarge
from farm.worker.sources import Sources, agent_bundle
from tests.lab.android import SHELL_USER, AndroidBoard
from tests.lab.busybox import BusyBoxBoard, install, write_files
from tests.lab.needs import program
from tests.lab.planning import CATALOGUE
from tests.lab.processes import eventually
from tests.lab.reaching import transport_to

ENDLESS = "sleep 777 & sleep 777"
# In a process group of its own, with no environment; in a session of its own, with no parent; and with neither.
ESCAPING = (
    "env -i /coreutils/timeout 999 /bin/sleep 777 >/dev/null 2>&1 & (setsid sleep 777 >/dev/null 2>&1 &); "
    "(setsid env -i /bin/sleep 777 &)"
)
# More than the agent looks at one by one.
MANY_PROCESSES = "n=0; while [ $n -lt 120 ]; do (true); n=$((n + 1)); done"
RELEASING = "trap 'sleep 0.5; echo released >>/tmp/released; exit' TERM; sleep 777 & wait"


class Bench:
    def __init__(self, board, folder):
        self.board, self.transport, self.blobs = board, transport_to(board), BlobStore(folder / "blobs")
        self.sources, self.stop = Sources(self.blobs, Settings(home=folder)), threading.Event()

    def probe(self):
        contact = Contact(enrolment=Enrolment(name="evk", url=self.board.url))
        return probe_board(Connection(contact, self.transport, None, "python3"), CATALOGUE)

    def cache(self, capacity=2**30):
        return BoardCache(self.transport, self.probe().folder, capacity, self.sources)

    def bundle(self, content):
        return Bundle(files={"sub folder/it's.bin": self.blobs.add([content]).blob})

    def lease(self, script, owner="farm1", env=None):
        """A new lease, and a function that runs the script as one of its repeats."""
        probe, cache = self.probe(), self.cache()
        cache.stage([agent_bundle()])
        folder = f"{cache.path(agent_bundle())}/agent"
        self.agent = agent = RemoteAgent(self.transport, folder, probe.folder, owner, probe.boot_id, self.stop)
        launch = Launch(["sh", "-c", script], env or {}, results=("result",))
        agent.begin({"1": launch})
        return lambda timeout=60: agent.repeat("1", launch, timeout)

    @contextlib.contextmanager
    def running(self, script=ENDLESS):
        with ThreadPoolExecutor() as pool:
            call = pool.submit(self.lease(script))
            eventually(lambda: self.board.processes("sleep 777"), "the repeat to start")
            yield call

    def assert_quiet(self):
        eventually(lambda: not self.board.processes("sleep"), "the board's processes to end", 10)


@pytest.fixture(params=["busybox", "dash", "bash", "android", "android-11"])
def any_shell(request, tmp_path):
    if request.param.startswith("android"):
        request.getfixturevalue("adb")
        board = AndroidBoard(tmp_path / "board", setsid_forks=request.param == "android-11")
    else:
        board = BusyBoxBoard(tmp_path / "board", shell=request.param)
    install(board.root, program("timeout"), "/coreutils/timeout")
    with board:
        yield Bench(board, tmp_path)


@pytest.fixture
def bench(tmp_path):
    board = BusyBoxBoard(tmp_path / "board")
    install(board.root, program("timeout"), "/coreutils/timeout")
    with board:
        yield Bench(board, tmp_path)


def test_a_repeat_leaves_its_output_and_no_process(any_shell):
    text = "a'b\"c $(reboot) `x` \\n é"
    output = any_shell.lease(
        'sleep 777 & printf %s "$TEXT"; echo bad >&2; echo 42 >result; exit 3', env={"TEXT": text}
    )()
    assert output.status == 3
    assert output.stdout == text
    assert output.stderr == "bad\n"
    assert output.files["result"] == b"42\n"
    any_shell.assert_quiet()


def test_the_board_keeps_the_deadline(any_shell):
    output = any_shell.lease(f"echo begun; {ENDLESS}")(timeout=1)
    assert output.status is None
    assert output.stdout == "begun\n"
    any_shell.assert_quiet()


def test_stopping_kills_the_repeat_and_refuses_more(any_shell):
    with any_shell.running() as call:
        any_shell.stop.set()
        any_shell.agent.stop()
        with pytest.raises(Interrupted):
            call.result()
    any_shell.assert_quiet()


def test_a_crash_keeps_its_signal_and_its_own_words(any_shell):
    output = any_shell.lease("echo last >&2; kill -SEGV $$")()
    assert output.status == 128 + 11
    assert output.stderr == "last\n"


def test_a_repeat_that_signals_its_own_group_keeps_its_status(any_shell):
    assert any_shell.lease("trap '' TERM; kill 0; exit 3")().status == 3


def test_what_left_the_repeats_group_or_session_ends_with_it(any_shell):
    assert any_shell.lease(f"{ESCAPING}; sleep 0.5")().status == 0
    assert any_shell.board.processes("sleep 777") == []


@pytest.fixture
def crowded():
    """A sandbox counts the whole machine's threads as its own."""
    leave = threading.Event()
    for _ in range(600):
        threading.Thread(target=leave.wait).start()
    yield
    leave.set()


@pytest.mark.usefixtures("crowded")
@pytest.mark.parametrize("any_shell", ["busybox", "dash", "android"], indirect=True)
def test_a_crowded_board_ends_what_a_repeat_left(any_shell):
    assert any_shell.lease(f"{MANY_PROCESSES}; {ESCAPING}; sleep 0.5")().status == 0
    assert any_shell.board.processes("sleep 777") == []


@pytest.mark.usefixtures("crowded")
@pytest.mark.skipif(not Path("/proc/1/task/1/children").exists(), reason="This kernel does not list children.")
def test_a_crowded_board_is_not_searched_after_a_repeat_that_left_nothing(tmp_path):
    with BusyBoxBoard(tmp_path / "board", shell="dash") as board:
        repeat = Bench(board, tmp_path).lease(MANY_PROCESSES)
        (board.root / "bin/grep").unlink()
        write_files(board.root, {"/bin/grep": "#!/bin/sh\necho >/tmp/searched\n"})
        assert repeat().status == 0
        assert not (board.root / "tmp/searched").exists()


def test_the_deadline_ends_what_left_the_group_or_session(bench):
    assert bench.lease(f"{ESCAPING}; wait")(timeout=1).status is None
    assert bench.board.processes("sleep 777") == []


@pytest.mark.parametrize("how", ["cancelling", "the next lease"])
def test_what_left_the_group_or_session_does_not_run_into_the_next_job(bench, how):
    with bench.running(f"{ESCAPING}; echo >/tmp/all; /coreutils/timeout 999 sleep 777") as call:
        eventually((bench.board.root / "tmp/all").exists, "all to start")
        bench.agent.stop() if how == "cancelling" else bench.lease("true")
        assert call.exception()
    assert bench.board.processes("sleep 777") == []


def test_stopping_lets_every_process_release_what_it_holds_once(any_shell):
    root = any_shell.board.root
    (root / "tmp/holder").write_text(RELEASING)
    with any_shell.running("setsid sh /tmp/holder & sh /tmp/holder; true") as call:
        eventually(lambda: len(any_shell.board.processes("sleep 777")) == 2, "both to start")
        any_shell.agent.stop()
        assert call.exception()
    assert (root / "tmp/released").read_text() == "released\n" * 2


def test_the_deadline_lets_a_repeat_release_what_it_holds(bench):
    assert bench.lease(RELEASING)(timeout=2).status is None
    assert (bench.board.root / "tmp/released").exists()


def test_a_repeat_that_will_not_stop_is_killed(bench):
    assert bench.lease("trap '' TERM; setsid sleep 777 & sleep 777")(timeout=1).status is None
    assert bench.board.processes("sleep 777") == []


def test_a_repeat_whose_supervisor_was_killed_is_still_ended(bench):
    with bench.running() as call:
        bench.transport.run(f"read boot pid rest <{bench.probe().folder}/lock; kill -9 $pid")
        assert isinstance(call.exception(), BoardLost)
        bench.agent.end()
    assert bench.board.processes("sleep 777") == []


def test_what_the_repeat_did_not_start_is_left_alone(bench):
    with bench.running() as call:
        bench.transport.run("setsid sleep 888 >/dev/null 2>&1 &")
        bench.agent.stop()
        assert call.exception()
    assert len(bench.board.processes("sleep 888")) == 1


@pytest.mark.usefixtures("adb")
@pytest.mark.parametrize("users", [(SHELL_USER, 0, SHELL_USER), (0, SHELL_USER)], ids=["adb root", "a reboot"])
def test_android_works_on_when_its_user_changes(tmp_path, users):
    with AndroidBoard(tmp_path / "board") as board:
        for user in users:
            board.restart_as(user)
            assert Bench(board, tmp_path).lease("id -u")().stdout == f"{user}\n"


def test_a_repeat_survives_its_connection_and_runs_once(any_shell):
    root = any_shell.board.root
    with any_shell.running(
        "echo x >>/tmp/starts; sleep 777 & until [ -e /tmp/go ]; do sleep 0.1; done; echo ok"
    ) as call:
        any_shell.transport.close()
        (root / "tmp/go").touch()
        assert call.result().stdout == "ok\n"
    assert (root / "tmp/starts").read_text() == "x\n"


def test_one_benchmark_at_a_time_whoever_asks(any_shell):
    with any_shell.running() as call:
        first, rival = any_shell.agent, any_shell.lease("echo mine", owner="farm2")
        with pytest.raises(BoardTaken):
            rival()
        first.stop()
        assert call.exception()
        assert rival().stdout == "mine\n"


def test_a_new_lease_ends_the_old_ones_repeat(bench):
    with bench.running() as call:
        old = bench.agent
        successor = bench.lease("echo next")
        bench.assert_quiet()
        assert isinstance(call.exception(), LabError)
        old.end()
        assert successor().stdout == "next\n"


def test_a_slow_stop_spares_the_next_leases_repeat(tmp_path):
    slow_sleep = {"/slow/sleep": "#!/bin/sh\nexec /bin/sleep 2\n"}
    with BusyBoxBoard(tmp_path / "board", slow_sleep, shell="dash") as board, ThreadPoolExecutor() as pool:
        bench = Bench(board, tmp_path)
        with bench.running() as call:
            stop = f"PATH=/slow:/bin {' '.join(bench.agent._command)} stop"
            stopping = pool.submit(bench.transport.run, stop)
            assert call.exception()
        assert bench.lease("sleep 3; echo next")().stdout == "next\n"
        assert stopping.result().status == 0


def test_a_reboot_loses_the_repeat_and_frees_the_lock(bench):
    with bench.running() as call:
        bench.board.reboot()
        with pytest.raises(BoardLost, match="rebooted"):
            call.result()
    assert (bench.board.agent_folder / "lock").exists()
    assert bench.lease("echo up", owner="farm2")().stdout == "up\n"


def test_a_lock_left_empty_by_a_power_cut_is_broken(bench):
    repeat = bench.lease("echo up")
    (bench.board.agent_folder / "lock").touch()
    assert repeat().stdout == "up\n"


def test_a_runaway_log_is_capped(bench):
    output = bench.lease("exec cat /dev/zero")()
    assert output.status == 128 + 25
    assert len(output.stdout) == 2**20


@pytest.mark.parametrize("any_shell", ["busybox", "android"], indirect=True)
def test_a_large_result_comes_whole(any_shell):
    output = any_shell.lease("head -c 4500000 /dev/urandom >result; sha256sum result")()
    assert hashlib.sha256(output.files["result"]).hexdigest() == output.stdout[:64]


def test_results_beyond_the_limit_are_refused(bench, monkeypatch):
    monkeypatch.setattr("farm.worker.remote_agent.RESULT_BYTES", 2**20)
    with pytest.raises(ResultsTooLarge):
        bench.lease("dd if=/dev/zero of=result bs=1000 count=2000")()


def test_the_folder_is_writable_and_executable(tmp_path):
    with BusyBoxBoard(tmp_path / "board", mounts=["--tmpfs", "/root", "--remount-ro", "/root"]) as board:
        assert Bench(board, tmp_path).probe().folder == "/var/tmp/inferfarm-root"


def test_the_kernels_facts_are_told_apart(any_shell):
    facts, real = any_shell.probe().facts, os.uname()
    assert facts["system"] == real.sysname
    assert facts["kernel"] == real.release
    assert facts["kernel_build"] == " ".join(real.version.split())
    assert facts["arch"] == real.machine


def test_the_bsp_follows_the_boards_software(bench):
    before = bench.probe().bsp
    bench.board.reboot()
    assert bench.probe().bsp == before
    (bench.board.root / "etc/os-release").write_text('ID=poky\nVERSION_ID="4.10"\n')
    after = bench.probe().bsp
    assert before.label == "poky-4.0"
    assert after.label == "poky-4.10"
    assert after.fingerprint != before.fingerprint


def test_a_bundle_is_pushed_once_and_again_if_it_is_corrupt(bench):
    cache, bundle, pushed = bench.cache(), bench.bundle(b"weights"), []
    file = bench.board.root / cache.path(bundle).lstrip("/") / "sub folder/it's.bin"
    for _ in range(2):
        cache.stage([bundle], pushed.append)
    assert len(pushed) == 1
    assert not file.is_symlink()
    assert file.stat().st_nlink == 1
    file.write_bytes(b"weighty")
    cache.stage([bundle], pushed.append)
    assert len(pushed) == 2
    assert file.read_bytes() == b"weights"


def test_a_file_that_arrives_wrong_is_not_kept(bench):
    bundle = bench.bundle(b"weights")
    bench.blobs.path(bundle.files["sub folder/it's.bin"].sha256).write_bytes(b"garbled")
    with pytest.raises(LabError, match="wrong hash"):
        bench.cache().stage([bundle])
    assert list((bench.board.agent_folder / "cache").iterdir()) == []


def test_the_least_recently_used_bundle_makes_room(bench):
    cache = bench.cache(capacity=2_500_000)
    a, b, c = (bench.bundle(letter * 1_000_000) for letter in (b"a", b"b", b"c"))
    for bundle in (a, b, a, c):
        cache.stage([bundle])
    assert {path.name for path in (bench.board.agent_folder / "cache").iterdir()} == {a.sha256, c.sha256}


def test_a_disk_too_small_is_named_before_pushing(tmp_path):
    with BusyBoxBoard(tmp_path / "board", mounts=["--size", 10 * 2**20, "--tmpfs", "/root"]) as board:
        bench = Bench(board, tmp_path)
        with pytest.raises(LabError, match=r"lacks \d+ MiB for this job's files. Free some space"):
            bench.cache().stage([bench.bundle(bytes(12 * 2**20))])
