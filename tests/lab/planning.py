"""Plans and stores jobs without a server or a board."""

import json
from pathlib import Path

from farm.actions.new_job import NewJob
from farm.boards.board import Board, InstalledRuntime, Inventory
from farm.boards.bsp import identify_bsp
from farm.boards.catalogue import Catalogue
from farm.boards.enrolment import Enrolment, Probe
from farm.jobs.files import UploadedFiles
from farm.jobs.spec import parse_job
from farm.planning.model_files import gather_files
from farm.planning.plan import plan_job
from farm.store.boards import add_board, board_of, list_boards
from farm.store.tables import JobRow

CATALOGUE = Catalogue()
GENERIC = CATALOGUE.get("generic")
INVENTORY = Inventory(
    python="python3",
    runtimes={
        name: InstalledRuntime(version="1.20.0", providers=["CPUExecutionProvider"] if name == "onnxruntime" else [])
        for name in ("onnxruntime", "tflite", "ncnn")
    },
)


def board(name="a", bsp="1.0", **fields):
    return Board(**{"name": name, "type": GENERIC, "bsp": bsp, "inventory": INVENTORY, **fields})


def spec_of(job):
    return parse_job(json.dumps(job, default=str).encode())


def plan(job, boards=None, folder=None):
    spec = spec_of(job)
    return plan_job(spec, UploadedFiles(gather_files(spec, folder or Path())), boards or [board()])


def planned_runs(job, boards=None):
    return [run for batch in plan(job, boards).batches for run in batch.runs]


def probe(version="1.0"):
    facts = {"os_id": "labos", "os_version": version}
    known = {"folder": "/tmp/farm", "free_bytes": None, "boot_id": "1", "host_keys": {}, "inventory": INVENTORY}
    return Probe(type="generic", bsp=identify_bsp(GENERIC, facts), facts=facts, **known)


def store_boards(database, *names, site="default"):
    with database.write() as session:
        for name in names:
            add_board(session, Enrolment(name=name, url=f"ssh://{name}", site=site), probe())


def unstored_job(session, job, token=None):
    """Its row, and the `NewJob` that stores it."""
    rows = {row.name: row for row in list_boards(session)}
    planned = plan(job, [board_of(row, CATALOGUE) for row in rows.values()])
    row = JobRow(spec=spec_of(job).model_dump(mode="json"), files={})
    return row, NewJob(row, spec_of(job), planned, rows, token)


def store_job(database, job, token=None):
    with database.write() as session:
        row, new_job = unstored_job(session, job, token)
        new_job.store(session)
    return row.id
