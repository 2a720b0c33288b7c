"""TFLite's `benchmark_model`. It ignores a flag that it lacks and runs on the CPU, so each is checked first."""

import math
import re

from farm.jobs.spec import Measure
from farm.models.dtypes import PLAIN_DTYPES, STRING
from farm.models.info import Input, axis_name
from farm.results.reading import Reading
from farm.runtimes.harness import Launch, RepeatOutput, Setup
from farm.runtimes.logs.flags import unknown_flag
from farm.runtimes.logs.text import Log
from farm.runtimes.native import NativeHarness
from farm.runtimes.tflite.benchmark_model_log import BENCHMARK_MODEL, parse_benchmark_model
from farm.runtimes.tflite.delegate_check import delegate_check
from farm.runtimes.tflite.flags import KNOWN_FLAGS
from farm.runtimes.tflite.providers import EXTERNAL

PROFILED_RUNS = 10
SIGNATURE = "signature_to_run_for"
PROVIDER_FLAGS = {
    "cpu": {},
    "builtin": {"use_xnnpack": "false"},
    "xnnpack": {"use_xnnpack": "true"},
    "nnapi": {"use_nnapi": "true"},
    "gpu": {"use_gpu": "true"},
    "vx": {"use_vxdelegate": "true"},
}
# Older builds lack these, and the result is the same or only less exact without them.
OPTIONAL = {"min_secs", "max_secs", "warmup_min_secs", "enable_op_profiling"}


class BenchmarkModel(NativeHarness):
    versioned_folder = "tensorflow-lite"
    passes = ("profile",)
    tool = BENCHMARK_MODEL
    # --help came with 2.6, but a bad value prints the usage in every version.
    usage_command = '"$tool" --num_runs=x'
    dtypes = (*PLAIN_DTYPES, STRING, "complex64")

    def launch(self, setup: Setup) -> Launch:
        spec, route, profiling = setup.spec, setup.route, setup.purpose == "profile"
        if spec.backend.instances > 1:
            raise self.refusal("run several instances")
        flags = {
            "graph": setup.model_file,
            "num_threads": str(spec.backend.threads or -1),
            # It runs until both the count and the time are reached, and stops early at max_secs.
            "num_runs": str(min(spec.measure.iterations, PROFILED_RUNS) if profiling else spec.measure.iterations),
            "min_secs": "0",
            "max_secs": str(math.ceil(spec.measure.deadline) + 1),
            # Its first inference is the first of these.
            "warmup_runs": str(spec.measure.warmup + 1),
            "warmup_min_secs": "0",
            **({} if profiling else _by_the_clock(spec.measure)),
            **({"enable_op_profiling": "true"} if profiling else {}),
            **self._input_flags(setup),
        }
        # Newer builds insist on it where there are several. Older ones lack it, and run the first graph.
        if signature := spec.model.info.signature_to_name:
            flags[SIGNATURE] = signature
        flags = flags | {name: value for name, value in self._provider_flags(setup).items() if name not in flags}
        usage = self.offers(spec, setup.board)
        lacking = {name for name in flags if usage is not None and not re.search(rf"--{re.escape(name)}=", usage)}
        optional = OPTIONAL if spec.model.info.subgraph else OPTIONAL | {SIGNATURE}
        if needed := sorted(lacking - optional.difference(_by_the_clock(spec.measure))):
            raise self.refusal(f"take --{needed[0]}")
        argv = [self.program(setup), *(f"--{name}={value}" for name, value in flags.items() if name not in lacking)]
        return Launch(argv, route.env, prelude=delegate_check(route.delegate, argv[0]))

    def _provider_flags(self, setup: Setup) -> dict[str, str]:
        route = setup.route
        if not route.delegate:
            if route.provider not in PROVIDER_FLAGS:
                raise self.refusal(f"use {route.provider} without a `delegate` library")
            return PROVIDER_FLAGS[route.provider] | route.options
        if any(re.search("[:;]", key + value) for key, value in route.options.items()):
            raise self.refusal("pass a delegate option that holds ':' or ';'")
        options = ";".join(f"{key}:{value}" for key, value in route.options.items())
        return {"external_delegate_path": route.delegate} | ({"external_delegate_options": options} if options else {})

    def _input_flags(self, setup: Setup) -> dict[str, str]:
        spec = setup.spec
        if spec.model.inputs:
            raise self.refusal("read an .npz file")
        # Its own values for wide integers reach 99, which is no valid mask.
        ranges = {feed.name: (1.0, 1.0) for feed in spec.feeds if feed.dtype in ("int16", "int32", "int64")}
        ranges |= {
            feed.name: (feed.low, feed.high) for feed in spec.feeds if feed.low is not None and feed.high is not None
        }
        declared = [_stored_shape(item, spec.model.info.stored_dims) for item in spec.model.info.inputs]
        if not ranges and declared == [feed.shape for feed in spec.feeds]:
            return {}
        if any("," in feed.name or (":" in feed.name and feed.low is not None) for feed in spec.feeds):
            raise self.refusal("address an input whose name holds ',' or ':'")
        if any(bound % 1 for bounds in ranges.values() for bound in bounds):
            raise self.refusal("take a range whose ends are not whole numbers")
        listed = ":".join(f"{name},{low:.0f},{high:.0f}" for name, (low, high) in ranges.items() if ":" not in name)
        return {
            "input_layer": ",".join(feed.name for feed in spec.feeds),
            "input_layer_shape": ":".join(",".join(map(str, feed.shape)) for feed in spec.feeds),
        } | ({"input_layer_value_range": listed} if listed else {})

    def parse(self, setup: Setup, log: Log, output: RepeatOutput) -> Reading:
        run, route = parse_benchmark_model(log)[0], setup.route
        if not route.delegate:
            run.doubt([unknown_flag(f"--{name}") for name in route.options if name not in KNOWN_FLAGS])
        elif run.reading.providers not in ([], ["cpu"]):
            # The log knows a library only by its file's name, and the route may have its own name for it.
            held = (route.provider if name in (run.provider, EXTERNAL) else name for name in run.reading.providers)
            run.reading.providers = list(dict.fromkeys(held))
        return run.reading


def _stored_shape(item: Input, stored: dict[str, int]) -> list[int | str]:
    return [
        stored.get(axis_name(item.name, axis), stored.get(str(dim), dim)) for axis, dim in enumerate(item.shape or [])
    ]


def _by_the_clock(measure: Measure) -> dict[str, str]:
    timed = {"num_runs": "1", "min_secs": f"{measure.seconds:g}"} if measure.seconds else {}
    return timed | ({"run_frequency": f"{measure.rate:g}"} if measure.rate else {})
