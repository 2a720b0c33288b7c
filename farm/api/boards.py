from apiflask import APIBlueprint, EmptySchema

from farm import enrolling
from farm.api.access import controller, needs
from farm.boards.enrolment import Enrolment
from farm.documents import BoardDocument, BoardList, BspDocument, BspList, Examination
from farm.schema import Name, Section
from farm.store import boards, bsps

routes = APIBlueprint("boards", __name__)


class Labelling(Section):
    # A board's name, or the start of a fingerprint.
    bsp: Name
    label: Name


@routes.get("/boards")
@needs("read")
@routes.output(BoardList)
def list_boards() -> BoardList:
    """List boards"""
    with controller().database.read() as session:
        return BoardList(boards=[boards.board_document(session, row) for row in boards.list_boards(session)])


@routes.post("/boards")
@needs("admin")
@routes.input(Enrolment, arg_name="enrolment")
@routes.output(BoardDocument, status_code=201)
def add_board(enrolment: Enrolment) -> BoardDocument:
    """Enrol a board: pin its host key and probe it"""
    return enrolling.enrol(controller(), enrolment)


@routes.get("/boards/<name>")
@needs("read")
@routes.output(BoardDocument)
def show_board(name: str) -> BoardDocument:
    """Show a board"""
    with controller().database.read() as session:
        return boards.board_document(session, boards.get_board(session, name))


@routes.delete("/boards/<name>")
@needs("admin")
@routes.output(EmptySchema, status_code=204)
def remove_board(name: str) -> str:
    """Take a board out of the lab, keeping its runs"""
    with controller().database.write() as session:
        boards.remove_board(session, name)
    return ""


@routes.post("/boards/<name>/probe")
@needs("submit")
@routes.output(Examination)
def probe_board(name: str) -> Examination:
    """Read a board's BSP and runtimes again"""
    return enrolling.probe_again(controller(), name)


@routes.post("/boards/<name>/reaccept")
@needs("admin")
@routes.output(Examination)
def reaccept_board(name: str) -> Examination:
    """Pin the host key that the board shows now"""
    return enrolling.probe_again(controller(), name, accept_new_key=True)


@routes.get("/bsps")
@needs("read")
@routes.output(BspList)
def list_bsps() -> BspList:
    """List every BSP that has been seen"""
    with controller().database.read() as session:
        return BspList(bsps=bsps.list_bsps(session))


@routes.post("/bsp-labels")
@needs("admin")
@routes.input(Labelling, arg_name="asked")
@routes.output(BspDocument)
def label_bsp(asked: Labelling) -> BspDocument:
    """Name a BSP, given by a board that has it or by its fingerprint"""
    with controller().database.write() as session:
        return bsps.label_bsp(session, asked.bsp, asked.label)
