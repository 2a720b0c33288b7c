"""Browser libraries, served from the Python packages that ship them."""

from importlib.metadata import distribution

from apiflask import APIBlueprint
from flask import Response, send_file

routes = APIBlueprint("assets", __name__, enable_openapi=False)


@routes.get("/assets/plotly.js")
def plotly() -> Response:
    return send_file(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")), max_age=3600)
