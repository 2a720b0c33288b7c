"""`onnxruntime_perf_test`. Upstream's writes each sample to a file. NXP's form refuses that, and gives only a mean."""

import math
import re

from farm.results.reading import Reading
from farm.runtimes.harness import Launch, RepeatOutput, Setup
from farm.runtimes.logs.text import NUMBER, Log, scaled
from farm.runtimes.native import NativeHarness
from farm.runtimes.onnxruntime.options import LEVEL, LEVELS, SESSION_AREAS
from farm.runtimes.onnxruntime.perf_test_log import PERF_TEST, delegation_of, parse_perf_test
from farm.runtimes.onnxruntime.profile import PROFILE_FILES, add_profile
from farm.runtimes.onnxruntime.providers import CPU, short_name

NO_RESULT_FILE = "refuses-statistics"
SAMPLES_FILE = "samples.csv"
PROFILED_RUNS = 5


class PerfTest(NativeHarness):
    versioned_folder = "onnxruntime"
    passes = ("profile",)
    tool = PERF_TEST
    # Only trying tells NXP's form from upstream's: given -s, it answers with its usage.
    usage_command = (
        '"$tool" -h; "$tool" -s -I -r 1 /nonexistent.onnx 2>&1 | grep -q "perf_test .options" && echo ' + NO_RESULT_FILE
    )

    def launch(self, setup: Setup) -> Launch:
        spec, backend = setup.spec, setup.spec.backend
        usage = self.offers(spec, setup.board)
        if backend.instances > 1 and backend.concurrency == "processes":
            raise self.refusal("run several processes; it has only `concurrency: threads`")
        if spec.model.inputs or any(feed.low is not None for feed in spec.feeds):
            raise self.refusal("be given input values")
        if spec.measure.rate or (spec.measure.seconds and backend.instances > 1):
            raise self.refusal("keep a rate, or run several threads for a duration")
        provider = short_name(setup.route.provider)
        if usage is not None and not re.search(rf"\b{re.escape(provider)}\b", usage):
            raise self.refusal(f"use the provider {provider}")
        # Either flag sets the mode. With -c, a duration aborts old builds.
        seconds = spec.measure.seconds if setup.purpose == "timing" else None
        length = ["-t", str(math.ceil(seconds))] if seconds else ["-r", str(self._runs(setup))]
        flags = [["-e", provider], ["-I"], length, *self._option_flags(setup)]
        flags += [["-x", str(backend.threads)]] if backend.threads else []
        flags += [["-f", f"{name}:{size}"] for name, size in self._dimensions(setup).items()]
        if setup.purpose == "profile":
            flags += [["-v"], ["-p", "profile"]]
        elif backend.instances > 1:
            flags += [["-c", str(backend.instances)]]
        for flag, *_ in flags:
            if usage is not None and not re.search(rf"(?m)^[ \t]*-?{flag}\b", usage):
                raise self.refusal(f"take {flag}")
        result_file = [SAMPLES_FILE] if self._gives_samples(setup) else []
        argv = [self.program(setup), *(word for flag in flags for word in flag), setup.model_file, *result_file]
        return Launch(argv, setup.route.env, results=(SAMPLES_FILE, PROFILE_FILES))

    def _gives_samples(self, setup: Setup) -> bool:
        return setup.purpose == "timing" and NO_RESULT_FILE not in (self.offers(setup.spec, setup.board) or "")

    def _warmups(self, setup: Setup) -> int:
        """It warms up once only. Where there are samples, the first few can serve as further warm-up."""
        return setup.spec.measure.warmup * setup.spec.backend.instances if self._gives_samples(setup) else 0

    def _runs(self, setup: Setup) -> int:
        if setup.purpose == "profile":
            return PROFILED_RUNS
        return self._warmups(setup) + setup.spec.measure.iterations * setup.spec.backend.instances

    def _option_flags(self, setup: Setup) -> list[list[str]]:
        options = dict(setup.route.options)
        level = options.pop(LEVEL, None)
        if any(re.search(r"[|\s]", key + value) for key, value in options.items()):
            raise self.refusal("pass an option that holds '|' or a space")
        flags = [["-o", LEVELS.get(level, level)]] if level else []
        for flag, for_session in (("-C", True), ("-i", False)):
            if pairs := [
                f"{key}|{value}" for key, value in options.items() if key.startswith(SESSION_AREAS) == for_session
            ]:
                flags.append([flag, " ".join(pairs)])
        return flags

    def _dimensions(self, setup: Setup) -> dict[str, int]:
        """Those that are not 1, which is what it makes of every dimension that it is not told."""
        info = setup.spec.model.info
        sizes = {
            dim: size
            for item, feed in zip(info.inputs, setup.spec.feeds, strict=True)
            for dim, size in zip(item.shape or [], feed.shape, strict=False)
            if isinstance(dim, str) and size != 1
        }
        if unnamed := sorted(sizes.keys() - set(info.named_dims)):
            raise self.refusal(f"set the dimension {unnamed[0]!r}, which the model's file does not name")
        return sizes

    def parse(self, setup: Setup, log: Log, output: RepeatOutput) -> Reading:
        reading, provider = parse_perf_test(log)[0].reading, setup.route.provider
        reading.delegation = delegation_of(log, provider)
        if provider == CPU and not reading.providers:
            reading.providers = [CPU]
        if reading.error is None and self._gives_samples(setup):
            rows = Log.from_text(output.files.get(SAMPLES_FILE, b"").decode(errors="replace")).all(
                rf"^[^,]*,({NUMBER}),"
            )
            samples, warmups = [scaled(row[1], 1000) for row in rows], self._warmups(setup)
            # With -c, a failed inference is logged, left out, and the exit status stays 0.
            if len(samples) <= warmups if setup.spec.measure.seconds else len(samples) != self._runs(setup):
                raise ValueError(f"it timed {len(samples)} of {self._runs(setup)} inferences")
            steady = {"warmup_ms": samples[:warmups], "samples_ms": samples[warmups:], "summary": None}
            reading = Reading.model_validate(dict(reading) | steady)
        return add_profile(reading, output, provider)
