"""A batch that compiles a model's TIDL artifacts on an x86 host, unless the farm has them already."""

import hashlib
from shlex import quote

from farm.boards.board_type import Route
from farm.jobs.compilation import Compilation
from farm.jobs.run_spec import Backend, RunSpec
from farm.jobs.spec import Measure
from farm.logs import tidl
from farm.logs.text import Log
from farm.models.bundle import Bundle, inside_path
from farm.reading import RunError
from farm.redaction import secrets_in, without
from farm.runtimes.harness import Places, Setup
from farm.runtimes.python import agent_failure, agent_launch
from farm.store import progress
from farm.store.batches import deliver_artifacts, fail_batch
from farm.store.tables import BatchRow, CompiledRow
from farm.worker.visit import Visit

OUTPUT_FOLDER = "artifacts/"
LOG_LINES_KEPT = 40


class CompileFailed(Exception):
    pass


def compile_batch(visit: Visit) -> None:
    with visit.controller.database.read() as session:
        asked = Compilation.model_validate(session.get_one(BatchRow, visit.lease.batch_id).compilation)
    try:
        key = asked.cache_key(_tools_digest(visit, asked))
        with visit.controller.database.read() as session:
            cached = session.get(CompiledRow, key)
        artifacts = Bundle.model_validate(cached.bundle) if cached else _compile(visit, asked)
    except CompileFailed as failure:
        message = f"Compiling {asked.model.name!r} on {asked.host} failed: {failure}"
        with visit.holding() as held:
            held.free_board()
            fail_batch(held.session, held.batch, RunError(fault="job", phase="compile", message=message))
        return
    with visit.holding() as held:
        held.session.merge(CompiledRow(key=key, bundle=artifacts.model_dump()))
        held.log(f"{'Found earlier' if cached else 'Compiled the'} artifacts for {asked.model.name}.")
        deliver_artifacts(held.session, held.batch, artifacts)
        progress.finish_batch(held)


def _tools_digest(visit: Visit, asked: Compilation) -> str:
    """The tools' version, by their contents: a folder's name may stay while they are updated."""
    output = visit.transport.run(f"cd {quote(asked.tools)} && sha256sum *.so", timeout=600)
    if output.status:
        raise CompileFailed(
            f"{asked.tools} holds none of TI's libraries. Set `compile.tools` to the tidl_tools folder."
        )
    return hashlib.sha256(output.stdout).hexdigest()


def _compile(visit: Visit, asked: Compilation) -> Bundle:
    model, setup = asked.model, _setup(visit, asked)
    overrides = {"purpose": "compile", "single_file": len(model.graph.files) == 1}
    launch = agent_launch(setup, overrides, ("phases", "result.json", f"{OUTPUT_FOLDER}*"))
    visit.stage({name: b for name, b in {model.name: model.graph, "the calibration inputs": model.inputs}.items() if b})
    with visit.working({"compile": launch}):
        output = visit.execute("compile", launch, asked.timeout).output
    secrets = secrets_in(asked.options)
    log = Log.from_text(without(secrets, output.log))
    if error := agent_failure(setup, output):
        visit.log("\n".join(["The compiler's last lines:", *log.lines[-LOG_LINES_KEPT:]]))
        raise CompileFailed(without(secrets, error.message).replace("measure.timeout", "compile.timeout"))
    for line in tidl.read_tidl_delegation(log).evidence:
        visit.log(line)
    made = {
        name.removeprefix(OUTPUT_FOLDER): data for name, data in output.files.items() if name.startswith(OUTPUT_FOLDER)
    }
    return Bundle(
        files={inside_path(name, "The compiler wrote"): visit.sources.keep(data) for name, data in made.items()}
    )


def _setup(visit: Visit, asked: Compilation) -> Setup:
    model, runtime = asked.model, asked.model.info.runtime
    route = Route(
        provider="TIDLCompilationProvider" if runtime == "onnxruntime" else "tidl-import",
        delegate=f"{asked.tools}/tidl_model_import_tflite.so" if runtime == "tflite" else None,
        options={"tidl_tools_path": asked.tools} | asked.options,
        env={"SOC": asked.soc, "TIDL_TOOLS_PATH": asked.tools, "LD_LIBRARY_PATH": asked.tools},
    )
    backend = Backend(name="compile", runtime=runtime, unit="npu", harness="python", threads=0)
    spec = RunSpec(model=model, feeds=asked.feeds, backend=backend, measure=Measure(timeout=asked.timeout))
    inputs = visit.cache.path(model.inputs) if model.inputs else None
    places = Places(visit.agent.agent_folder, visit.agent.run_folder("compile"), visit.cache.path(model.graph), inputs)
    return Setup(spec, route, visit.board, places)
