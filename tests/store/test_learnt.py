"""What was learnt of a board is kept for each of its BSPs."""

from farm.boards.enrolment import Enrolment
from farm.boards.learnt import InterruptLine, Learnt
from farm.store.boards import add_board, board_of, get_board, record_learnt, record_probe
from farm.store.columns import utcnow
from tests.lab.planning import CATALOGUE, probe, store_boards

LINES = {"npu": [InterruptLine(row="55: GICv3 45 Level npu", per_inference=2)]}


def lines_after(database, change, name="a"):
    with database.write() as session:
        change(session, get_board(session, "a"))
    with database.read() as session:
        return board_of(get_board(session, name), CATALOGUE).inventory.learnt.lines


def enrol_anew(session, row):
    row.removed_at = utcnow()
    add_board(session, Enrolment(name="a", url="ssh://another"), probe())


def test_it_belongs_to_one_board_and_one_bsp(database):
    store_boards(database, "a", "b")
    assert lines_after(database, lambda session, row: record_learnt(session, row, Learnt(lines=LINES))) == LINES
    assert lines_after(database, lambda session, row: record_probe(session, row, probe())) == LINES
    assert lines_after(database, lambda session, _: record_probe(session, get_board(session, "b"), probe()), "b") == {}
    assert lines_after(database, lambda session, row: record_probe(session, row, probe("2.0"))) == {}
    assert lines_after(database, lambda session, row: record_probe(session, row, probe())) == LINES
    assert lines_after(database, enrol_anew) == {}
