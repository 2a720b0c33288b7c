"""Changes that arrive together share a transaction, and each still succeeds or fails by itself."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from farm.store import shared_commits
from farm.store.database import open_database
from farm.store.shared_commits import SharedCommits
from farm.store.tables import EventRow, RunRow
from tests.lab import models
from tests.lab.farms import job_for
from tests.lab.planning import store_boards, store_job, unstored_job
from tests.lab.processes import eventually


@pytest.fixture
def sqlite(tmp_path):
    database = open_database(f"sqlite:///{tmp_path}/farm.db")
    yield database
    database.close()


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(shared_commits, "JOINING_SECONDS", 600)


def all_at_once(database, changes):
    """Each is queued, in order, while the first is being made. Returns their futures, and the transactions' number."""
    all_queued, transactions = threading.Event(), []

    def write():
        transactions.append(1)
        all_queued.wait()
        return database.write()

    commits = SharedCommits(write)
    with ThreadPoolExecutor(len(changes)) as pool:
        futures = []
        for behind, change in enumerate(changes):
            futures.append(pool.submit(commits.commit, change))
            eventually(lambda behind=behind: transactions and len(commits._waiting) == behind, "it to be queued")
        all_queued.set()
    return futures, len(transactions)


def say(message):
    return lambda session: session.add(EventRow(kind="job", message=message))


def say_and_fail(session):
    say("half done")(session)
    session.flush()
    raise ValueError("faulty")


def said(database):
    with database.read() as session:
        return list(session.scalars(select(EventRow.message).order_by(EventRow.id)))


def test_changes_that_arrive_together_share_one_transaction_in_their_order(sqlite, patient):
    _, transactions = all_at_once(sqlite, [say("a"), say("b"), say("c")])
    assert transactions == 1
    assert said(sqlite) == ["a", "b", "c"]


@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_change_that_fails_leaves_nothing_and_fails_no_other(sqlite, patient, place):
    changes = [say("a"), say("b")]
    changes.insert(place, say_and_fail)
    futures, _ = all_at_once(sqlite, changes)
    assert str(futures.pop(place).exception()) == "faulty"
    assert [future.exception() for future in futures] == [None, None]
    assert said(sqlite) == ["a", "b"]


def test_a_transaction_that_has_taken_long_takes_no_further_change(sqlite, monkeypatch):
    monkeypatch.setattr(shared_commits, "JOINING_SECONDS", 0)
    _, transactions = all_at_once(sqlite, [say("a"), say("b"), say("c")])
    assert transactions == 3
    assert said(sqlite) == ["a", "b", "c"]


def test_a_job_that_was_rolled_back_is_stored_again_with_a_free_id_and_its_true_version(database, tmp_path):
    store_boards(database, "a")
    job = job_for("a", models.conv_onnx(tmp_path / "m.onnx"))
    with database.read() as session:
        row, new_job = unstored_job(session, job)
    with database.write() as session:
        new_job.store(session)
        session.rollback()
    other = store_job(database, job_for("a", models.conv_onnx(tmp_path / "other.onnx", seed=1)))

    database.write_with_others(new_job.store)

    with database.read() as session:
        versions = {run.job_id: run.heading["model"]["version"] for run in session.scalars(select(RunRow))}
    assert versions == {other: 1, row.id: 2}
