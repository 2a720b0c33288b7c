"""The `command` harness: the user's own program, which prints samples or metrics. docs/harnesses.md has the format."""

import re
import statistics
from collections import defaultdict

from farm.common.limits import KEPT_LOG_BYTES
from farm.common.words import METRIC_NAME
from farm.errors import CannotRun
from farm.jobs.run_spec import TOOL_FILE
from farm.results.metrics import METRICS
from farm.results.reading import Reading, ReportedMetric
from farm.runtimes.failures import process_failure
from farm.runtimes.harness import Harness, Launch, RepeatOutput, Setup
from farm.runtimes.logs.text import NUMBER, Log

KINDS = ("init", "first", "warmup", "sample")
PHASE = re.compile(rf"(?:([\w.-]{{1,60}})=)?({NUMBER})")
LINE = r"^inferfarm +(\S*) *(.*)"
METRIC = re.compile(rf"({METRIC_NAME}) +([-+]?{NUMBER}) +(\S{{1,30}}) +(lower|higher) *")
METRIC_FORM = "inferfarm metric NAME VALUE UNIT lower|higher"
TOTAL = "total"
SAMPLES_FILE = "samples.txt"


class CommandHarness(Harness):
    name = "command"
    reports_metrics = True

    def launch(self, setup: Setup) -> Launch:
        spec, route, places = setup.spec, setup.route, setup.places
        if spec.backend.instances > 1:
            raise CannotRun("The command harness starts one process.", "Start further callers in your program.")
        given = {
            "MODEL": setup.model_file,
            "SIGNATURE": spec.model.info.signature,
            "INPUTS": setup.inputs_file,
            "ARTIFACTS": places.artifacts,
            "TOOL": places.tool and f"{places.tool}/{TOOL_FILE}",
            "UNIT": spec.backend.unit,
            "PROVIDER": route.provider,
            "DELEGATE": route.delegate,
            "THREADS": spec.backend.threads,
            "BATCH_SIZE": spec.backend.batch_size,
            "WARMUP": spec.measure.warmup,
            "ITERATIONS": spec.measure.iterations,
            "SECONDS": spec.measure.seconds,
            "RATE": spec.measure.rate,
        }
        env = {f"FARM_{name}": str(value) for name, value in given.items() if value is not None}
        return Launch(["sh", "-c", spec.backend.command or '"$FARM_TOOL"'], env | route.env, results=(SAMPLES_FILE,))

    def read(self, setup: Setup, output: RepeatOutput) -> Reading:
        if error := process_failure(output, setup.spec.measure.deadline, None):
            return Reading(error=error)
        written = output.files.get(SAMPLES_FILE, b"").decode(errors="replace")
        if not written and len(output.stdout.encode()) >= KEPT_LOG_BYTES:
            raise ValueError(f"it printed more than is kept of stdout. Write the samples to {SAMPLES_FILE} instead")
        lines: defaultdict[str, list[dict[str, float]]] = defaultdict(list)
        for line in Log.from_text(written or output.stdout).all(LINE):
            if line[1] != "metric":
                lines[line[1]].append(_phases(line))
        samples, metrics = lines["sample"], _metrics(Log.from_text(f"{output.stdout}\n{written}"))
        if not (samples or metrics):
            raise ValueError(f"it printed no line of the form `inferfarm sample MS` or `{METRIC_FORM}`")
        names = dict.fromkeys(name for sample in samples for name in sample if name != TOTAL)
        return Reading(
            init_ms=lines["init"][0][TOTAL] if lines["init"] else None,
            first_ms=lines["first"][0][TOTAL] if lines["first"] else None,
            warmup_ms=[line[TOTAL] for line in lines["warmup"]],
            samples_ms=[sample[TOTAL] for sample in samples],
            metrics=metrics,
            phases_ms={name: [sample[name] for sample in samples if name in sample] for name in list(names)[:33]},
        )


def _phases(line: re.Match[str]) -> dict[str, float]:
    words = [PHASE.fullmatch(word) for word in line[2].split()]
    phases = {word[1] or TOTAL: float(word[2]) for word in words if word}
    if line[1] not in KINDS or len(phases) != len(words) or TOTAL not in phases:
        raise ValueError(f"{line[0][:200]!r} is not `inferfarm {'|'.join(KINDS)} MS [PHASE=MS ...]`")
    return phases


def _metrics(log: Log) -> dict[str, ReportedMetric]:
    """A metric that is printed several times in one repeat counts as the median of its values."""
    values: defaultdict[str, list[float]] = defaultdict(list)
    forms: dict[str, tuple[str, str]] = {}
    for line in log.all(LINE):
        if line[1] != "metric":
            continue
        found = METRIC.fullmatch(line[2])
        if found is None:
            raise ValueError(f"{line[0][:200]!r} is not `{METRIC_FORM}`")
        name, value, unit, better = found.groups()
        known = (METRICS[name].unit, METRICS[name].better) if name in METRICS else (unit, better)
        if forms.setdefault(name, known) != (unit, better):
            raise ValueError(f"the metric {name} is `{' '.join(forms[name])}`. Report it so, or under another name")
        values[name].append(float(value))
    return {
        name: ReportedMetric(value=statistics.median(values[name]), unit=unit, better=better)
        for name, (unit, better) in forms.items()
    }
