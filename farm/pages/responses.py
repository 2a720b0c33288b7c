"""What every view shares: its filters in the address, its pages, and its data as CSV or JSON."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

from apiflask import APIBlueprint
from flask import Response, render_template, request
from flask.typing import ResponseReturnValue
from pydantic_core import to_json, to_jsonable_python

from farm.errors import BadInput
from farm.pages.login import require_login
from farm.results.documents import Run

ROWS_PER_PAGE = 50
LAST_PAGE = 100_000
T = TypeVar("T")


def blueprint(name: str) -> APIBlueprint:
    routes = APIBlueprint(f"{name}_pages", __name__, enable_openapi=False)
    routes.before_request(require_login)
    return routes


def respond(template: str, data: Any, table: Callable[[], bytes], **context: Any) -> ResponseReturnValue:
    """`data` is the view as JSON, and `table` gives it as CSV."""
    match request.args.get("format"):
        case None:
            return render_template(template, exportable=True, **context)
        case "json":
            return Response(to_json(data, inf_nan_mode="null"), mimetype="application/json")
        case "csv":
            disposition = {"Content-Disposition": f"attachment; filename={template.replace('html', 'csv')}"}
            return Response(table(), mimetype="text/csv", headers=disposition)
    raise BadInput("The format is csv or json.")


def runs_table(runs: Sequence[Run]) -> bytes:
    return answer_table({"runs": [Run.model_dump(run, mode="json", include=set(Run.model_fields)) for run in runs]})


def answer_table(answer: Any) -> bytes:
    # Imported late: pandas takes 60 MB, and most farms export nothing for days.
    from farm.frames import spreadsheet_csv, to_frame

    return spreadsheet_csv(to_frame(to_jsonable_python(answer)))


def rows_table(rows: Any) -> bytes:
    from farm.frames import plain_table, spreadsheet_csv

    return spreadsheet_csv(plain_table(to_jsonable_python(rows)))


def given() -> dict[str, str]:
    """A form sends its empty fields too."""
    return {name: value for name, value in request.args.items() if value}


def chosen(*names: str) -> dict[str, list[str] | None]:
    return {name: list(filter(None, request.args.getlist(name))) or None for name in names}


def this_page(**changes: object) -> str:
    """The present address, with some of its parameters changed."""
    arguments = request.args.to_dict(flat=False) | {
        name: value if isinstance(value, list) else [value] for name, value in changes.items()
    }
    return "?" + urlencode(
        [(name, value) for name, values in arguments.items() for value in values if value is not None]
    )


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    number: int
    has_more: bool


def paged(fetch: Callable[[int, int], Sequence[T]], size: int = ROWS_PER_PAGE) -> Page[T]:
    """`fetch` takes an offset and a count."""
    number = min(max(request.args.get("page", 1, int), 1), LAST_PAGE)
    found = fetch((number - 1) * size, size + 1)
    return Page(list(found[:size]), number, len(found) > size)


def page_of(items: Sequence[T], size: int = ROWS_PER_PAGE) -> Page[T]:
    return paged(lambda offset, count: items[offset : offset + count], size)
