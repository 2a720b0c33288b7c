import tempfile
from pathlib import Path
from typing import Annotated

import typer

from farm.cli.exit_codes import INCONCLUSIVE, exit_code
from farm.cli.job_view import show_job
from farm.cli.output import AsJson, report, tell
from farm.cli.progress import wait_with_progress
from farm.cli.services import DEFAULT_PORT, LOOPBACK, begin_service
from farm.client import Client
from farm.common.words import DEFAULT_SITE, Json

commands = typer.Typer()
BOARD = "this-machine"


@commands.command()
def demo(
    port: Annotated[int | None, typer.Option(min=0, max=65535, help=f"Default {DEFAULT_PORT}.")] = None,
    serve: Annotated[bool, typer.Option(help="Keep serving the dashboard afterwards.")] = True,
    as_json: AsJson = False,
) -> None:
    """Start a farm, and measure two models on this machine. One is float, the other int8.

    Example: farm demo --no-serve
    """
    from farm.common.settings import load_settings
    from farm.runtimes.samples import write_demo_models
    from farm.service.processes import whole_farm

    if port is None:
        port = DEFAULT_PORT if serve else 0
    with tempfile.TemporaryDirectory() as scratch:
        tell("Making a small convolutional network, and quantising it...")
        runtime, models = write_demo_models(Path(scratch))
        with (
            whole_farm(load_settings(), LOOPBACK, port, [DEFAULT_SITE]) as farm,
            Client(farm.url, farm.token) as client,
        ):
            job = _measure(client, runtime, models)
            report(job, as_json, show_job)
            if (code := exit_code(job)) not in (0, INCONCLUSIVE):
                raise typer.Exit(code)
            if serve:
                _, until_stopped = begin_service()
                tell(f"\nThe dashboard is at {farm.url}. Log in with this link, which works once:")
                tell(f"{client.login_link()}\nCtrl-C stops the farm. `farm up` starts it again.")
                until_stopped()
            else:
                tell("\n`farm up` serves these results.")


def _measure(client: Client, runtime: str, models: dict[str, Path]) -> Json:
    if any(board["name"] == BOARD for board in client.boards()):
        client.probe_board(BOARD)
    else:
        tell(f"Enrolling {BOARD}...")
        client.add_board(BOARD, "local://")
    job = {"name": "demo", "boards": [BOARD], "models": models, "backends": {"cpu": {"runtime": runtime}}}
    return wait_with_progress(client, client.submit(job)["id"])
