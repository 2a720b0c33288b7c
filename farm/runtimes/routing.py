"""Chooses a run's harness, and how that asks the board for the unit."""

from collections.abc import Collection

from pydantic import ValidationError

from farm.boards.board import Board
from farm.boards.board_type import Route, RouteRule, fill, holds
from farm.common.words import HarnessName
from farm.errors import CannotRun
from farm.jobs.run_spec import Backend, RunSpec
from farm.models.bundle import Bundle
from farm.results.reading import Reading, RunError
from farm.runtimes.command import CommandHarness
from farm.runtimes.cores import check_cores
from farm.runtimes.failures import process_failure
from farm.runtimes.harness import Harness, Places, RepeatOutput, Setup
from farm.runtimes.native import NativeHarness
from farm.runtimes.registry import runtimes
from farm.runtimes.tidl.sdk import matching_sdk

ARTIFACTS = "{artifacts}"
NOWHERE = Places(agent="/agent", run="/run", graph="/graph", inputs="/inputs", artifacts="/artifacts", tool="/tool")


def harness_for(backend: Backend) -> Harness:
    if backend.runtime not in runtimes():
        raise CannotRun(f"This worker has no runtime {backend.runtime!r}.", "Install its plug-in on every worker.")
    for harness in [*runtimes()[backend.runtime].harnesses, CommandHarness()]:
        if harness.name == backend.harness:
            return harness
    raise CannotRun(f"The {backend.harness} harness does not drive {backend.runtime}.", "Choose another `harness`.")


def native_harnesses() -> list[NativeHarness]:
    harnesses = (harness for runtime in runtimes().values() for harness in runtime.harnesses)
    return [harness for harness in harnesses if isinstance(harness, NativeHarness)]


def with_harness(spec: RunSpec, name: HarnessName, filled: Collection[str]) -> RunSpec:
    """Other programs make up their own inputs, so only the values that the job asked for are kept."""
    feeds = [
        feed if name == "python" or feed.name in filled else feed.model_copy(update={"low": None, "high": None})
        for feed in spec.feeds
    ]
    return spec.model_copy(update={"backend": spec.backend.model_copy(update={"harness": name}), "feeds": feeds})


def find_route(spec: RunSpec, board: Board) -> Route:
    """Raises `CannotRun`, with the reason, if this board cannot make the run."""
    backend, harness = spec.backend, harness_for(spec.backend)
    harness.check_installed(spec, board)
    check_cores(backend, board)
    rule = _rule_for(backend, board, harness.offers(spec, board))
    if backend.graph_cache and not rule.graph_cache_env:
        raise CannotRun(f"{board.name} has no graph cache for {rule.provider}.", "Remove `graph_cache`.")
    route = Route(
        provider=rule.provider,
        delegate=backend.delegate or rule.delegate,
        options=rule.options | backend.options,
        env=rule.env | (rule.graph_cache_env if backend.graph_cache else {}) | backend.env,
        properties=rule.properties,
    )
    artifacts_for(spec, route, board)
    harness.launch(set_up(spec, route, board, NOWHERE))
    return route


def set_up(spec: RunSpec, route: Route, board: Board, places: Places) -> Setup:
    values = board.facts | {"run": places.run, "artifacts": places.artifacts or ""}
    filled = {
        part: {key: fill(text, values) for key, text in getattr(route, part).items()} for part in ("options", "env")
    }
    return Setup(spec, route.model_copy(update=filled), board, places)


def read_output(setup: Setup, output: RepeatOutput) -> Reading:
    try:
        return harness_for(setup.spec.backend).read(setup, output)
    except ValueError as problem:
        detail = problem.errors()[0]["msg"] if isinstance(problem, ValidationError) else problem
        unreadable = RunError(fault="job", message=f"The benchmark's output is unreadable: {detail}.")
        return Reading(error=process_failure(output, setup.spec.measure.deadline, None) or unreadable)


def artifacts_for(spec: RunSpec, route: Route, board: Board) -> Bundle | None:
    if ARTIFACTS not in route.options.values():
        return None
    offered, sdk = spec.model.artifacts, board.facts.get("sdk")
    if key := matching_sdk(offered, sdk):
        return offered[key]
    remedy = f'Add `artifacts: {{"{sdk or "*"}": FOLDER}}` or `compile` to the model.'
    if not offered:
        raise CannotRun(
            f"TIDL runs compiled artifacts, and the model {spec.model.name!r} has none.", remedy, code="no-artifacts"
        )
    cause = f"{board.name} has SDK {sdk or 'unknown'}, and the artifacts are for {', '.join(offered)}."
    raise CannotRun(cause, remedy, code="sdk-mismatch")


def _rule_for(backend: Backend, board: Board, offers: str | None) -> RouteRule:
    def applies(rule: RouteRule, by_offers: bool = True) -> bool:
        when = {
            fact: pattern
            for fact, pattern in rule.when.items()
            if fact != "offers" or (by_offers and offers is not None)
        }
        return holds(when, board.facts | {"offers": offers or ""})

    runtime = runtimes()[backend.runtime]
    for_unit = [rule for rule in board.type.routes if rule.unit == backend.unit]
    if provider := runtime.default_providers.get(backend.unit):
        for_unit.append(RouteRule(runtime=runtime.name, unit=backend.unit, provider=provider))
    rules = [
        r for r in for_unit if r.runtime == backend.runtime and backend.harness in (r.harness or [backend.harness])
    ]
    own = backend.provider or (backend.delegate and (runtime.providers.of_library(backend.delegate) or "external"))
    if own:
        if same := next((rule for rule in rules if rule.provider == own and applies(rule, by_offers=False)), None):
            return same
        # The board's switch between its units holds for a provider of the user's choosing too.
        switch = next((r for r in for_unit if (r.env or r.properties) and applies(r, by_offers=False)), None)
        kept = switch.model_dump(include={"env", "properties", "graph_cache_env"}) if switch else {}
        return RouteRule(runtime=backend.runtime, unit=backend.unit, provider=own, **kept)
    rule = next((rule for rule in rules if applies(rule)), None)
    if rule and not rule.unavailable:
        return rule
    key = "delegate" if runtime.takes_delegates else "provider"
    raise CannotRun(
        f"{board.name} (type {board.type.name}, BSP {board.bsp}) has no known way to run {backend.runtime} "
        f"on the {backend.unit.upper()} with the {backend.harness} harness.",
        (rule and rule.unavailable) or f"Choose another unit or runtime, or name a `{key}` in the backend.",
        code="provider-missing",
    )
