"""The commands that stay running."""

import logging
import signal
import threading
from typing import Annotated

import typer

from farm.cli.output import say
from farm.client import Client
from farm.words import DEFAULT_SITE

commands = typer.Typer()
DEFAULT_PORT = 8470
LOOPBACK = "127.0.0.1"
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")]
Sites = Annotated[list[str] | None, typer.Option("--site", help="Serve this site's boards; may be repeated.")]


@commands.command()
def up(host: Host = LOOPBACK, port: Port = DEFAULT_PORT, sites: Sites = None) -> None:
    """Run the dashboard, the API and a worker in one process, with no other service."""
    stop = begin_service()
    from farm.server import whole_farm
    from farm.settings import load_settings

    settings = load_settings()
    with whole_farm(settings, host, port, sites or [DEFAULT_SITE]) as farm, Client(farm.url, farm.token) as client:
        say(f"Inferfarm is at {farm.url}, with its data in {settings.home}.")
        say(f"Log in with this link, which works once: {client.login_link()}")
        stop.wait()


@commands.command()
def serve(host: Host = LOOPBACK, port: Port = DEFAULT_PORT) -> None:
    """Run the dashboard and the API, on FARM_DATABASE_URL and FARM_BROKER_URL."""
    stop = begin_service()
    from farm.controller import open_controller
    from farm.server import keep_sweeping, web_server
    from farm.settings import load_settings

    controller = open_controller(load_settings())
    with web_server(controller, host, port) as url:
        say(f"Inferfarm is at {url}.")
        keep_sweeping(controller, until=stop)


@commands.command()
def worker(sites: Sites = None) -> None:
    """Run batches on a site's boards, on FARM_DATABASE_URL and FARM_BROKER_URL."""
    stop = begin_service()
    from farm.controller import open_controller
    from farm.server import running_worker
    from farm.settings import load_settings

    sites = sites or [DEFAULT_SITE]
    with running_worker(open_controller(load_settings()), sites):
        say(f"The worker serves: {', '.join(sites)}.")
        stop.wait()


def begin_service() -> threading.Event:
    """Sets up logging, and returns an event that Ctrl-C and SIGTERM set."""
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop
