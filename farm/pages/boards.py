from flask.typing import ResponseReturnValue

from farm.api.access import controller
from farm.pages.responses import blueprint, page_of, respond, rows_table
from farm.store import boards
from farm.store.imports import known_board

routes = blueprint("board")
REFLASHES_SHOWN = 100


@routes.get("/boards")
def list_boards() -> ResponseReturnValue:
    with controller().database.read() as session:
        page = page_of(boards.list_boards(session))
        listed = [boards.board_document(session, row) for row in page.items]
    return respond("boards.html", {"boards": listed}, lambda: rows_table(listed), boards=listed, page=page)


@routes.get("/boards/<name>")
def show_board(name: str) -> ResponseReturnValue:
    with controller().database.read() as session:
        # Old runs still link to a board that was removed, or that is known only from logs.
        row = known_board(session, name) or boards.get_board(session, name)
        board, timeline = boards.board_document(session, row), boards.bsp_changes(session, REFLASHES_SHOWN, row.id)
    data = {"board": board, "timeline": timeline}
    return respond("board.html", data, lambda: rows_table(timeline), **data)
