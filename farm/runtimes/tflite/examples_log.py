"""Example programs that print a time: `label_image` in C++ and in Python, upstream's and NXP's, and Coral's scripts."""

import re

from farm.results.reading import Reading, ToolSummary
from farm.runtimes.logs.flags import Syntax, read_flags
from farm.runtimes.logs.shell import find_command
from farm.runtimes.logs.text import NUMBER, Log
from farm.runtimes.logs.tool import LoggedRun, Tool, file_name
from farm.runtimes.tflite.benchmark_model_log import LOADED
from farm.runtimes.tflite.failure_log import tflite_failure
from farm.runtimes.tflite.flags import ASKING, DELEGATE_FLAGS, LIBRARY_FLAGS
from farm.runtimes.tflite.request_log import Request, flag_for, place

# label_image's own flags for a delegate, with the flag that each stands for.
SHORTHANDS = {"accelerated": "use_nnapi", "gl_backend": "use_gpu", "vx_delegate": "use_vxdelegate"}
PROGRAM_SYNTAX = Syntax(
    valued=f"""
        accelerated,a input_mean,b count,c old_accelerated,d max_profiling_buffer_entries,e allow_fp16,f gl_backend,g
        image,i hexagon_delegate,j labels,l tflite_model,m profiling,p num_results,r input_std,s threads,t verbose,v
        warmup_runs,w xnnpack_delegate,x vx_delegate,V {DELEGATE_FLAGS}
    """,
    switches="help,h",
    deciding=" ".join([*SHORTHANDS, *ASKING, *LIBRARY_FLAGS]),
)
SCRIPT = r"label_image\.py"
SCRIPT_SYNTAX = Syntax(
    valued="image,i model_file,m label_file,l input_mean input_std num_threads ext_delegate,e ext_delegate_options,o",
    deciding="ext_delegate",
)
SCRIPT_TIME = rf"^(?:Inference time|time): ({NUMBER}) ?ms$"
CORAL = r"classify_image\.py|detect_image\.py"
CORAL_SYNTAX = Syntax(valued="model,m input,i labels,l output,o top_k,k threshold,t count,c input_mean,a input_std,s")
CORAL_HEADING = "^-+INFERENCE TIME-+$"
MAX_CORAL_SAMPLES = 10_000


def parse_label_image(log: Log) -> list[LoggedRun]:
    command = find_command(log, "label_image")
    flags = read_flags(command, PROGRAM_SYNTAX)
    mean = log.number(r"average time:", after=" ms")
    # It says how many runs it timed only through its command line, where the default is one.
    count = (flags.count("count") if "count" in flags.values else 1) if command and not flags.doubts else None
    reading = Reading(summary=ToolSummary(mean=mean, count=count) if mean else None)
    reading.error = tflite_failure(log, reading.measured)
    model = file_name(log.word(LOADED) or flags.values.get("tflite_model"))
    run = LoggedRun("label_image", "tflite", reading, log, model, threads=flags.count("threads"))
    asked = flags.values | {flag: "true" for short, flag in SHORTHANDS.items() if flags.values.get(short, "0") != "0"}
    # It takes the pointer to this flag's value for the value, so `-j 0` asks for the delegate too.
    if "hexagon_delegate" in flags.values:
        asked["use_hexagon"] = "true"
    if flags.values.get("old_accelerated", "0") != "0":
        asked["use_legacy_nnapi"] = "true"
    # The old way to NNAPI prints no line of its own.
    tells = bool(log.first(LOADED)) and "use_legacy_nnapi" not in asked
    place(run, Request(asked, flags.doubts, shown=command is not None, tells_of_delegates=tells))
    return [run]


def parse_label_image_script(log: Log) -> list[LoggedRun]:
    """NXP's times the second inference. Upstream's makes only one."""
    command = find_command(log, SCRIPT)
    flags = read_flags(command, SCRIPT_SYNTAX)
    ms = float(log.word(SCRIPT_TIME) or 0)
    reading = Reading(summary=ToolSummary(mean=ms, count=1) if ms else None, first_ms=log.number("^Warm-up time:"))
    if log.first("^time: "):
        reading.first_ms = ms or None
    reading.error = tflite_failure(log, reading.measured)
    model = file_name(flags.values.get("model_file"))
    run = LoggedRun("label_image.py", "tflite", reading, log, model, threads=flags.count("num_threads"))
    asked = {
        "external_delegate_path": flags.values.get("ext_delegate", ""),
        "external_delegate_options": flags.values.get("ext_delegate_options", ""),
    }
    if line := log.first(r"Loading external delegate from (.{1,400}) with args: (.*)"):
        pairs = re.findall(r"'([^']{1,100})': '([^']{0,400})'", line[2])
        asked = {"external_delegate_path": line[1], "external_delegate_options": ";".join(map(":".join, pairs))}
    place(run, Request(asked, flags.doubts, shown=command is not None))
    return [run]


def parse_coral(log: Log) -> list[LoggedRun]:
    """They always load the Edge TPU's delegate, and print a line for each inference."""
    flags = read_flags(find_command(log, CORAL), CORAL_SYNTAX)
    times = [float(line[1]) for line in log.all(rf"^({NUMBER}) ?ms$")][:MAX_CORAL_SAMPLES]
    # The first includes loading the model into the device, and counts only where there is no other.
    reading = Reading(first_ms=next(iter(times), None), samples_ms=[ms for ms in times[1:] or times if ms])
    reading.error = tflite_failure(log, reading.measured)
    run = LoggedRun("pycoral", "tflite", reading, log, file_name(flags.values.get("model")))
    place(run, Request({"external_delegate_path": "libedgetpu.so"}, flags.doubts))
    return [run]


LABEL_IMAGE = Tool(
    "label_image",
    recognise=rf"resolved reporter|^average time: {NUMBER} ms",
    opening=r"Loaded model",
    body=r"^average time:",
    result=r"^average time:",
    parse=parse_label_image,
    start=r"Loaded model",
    flag_for=flag_for,
)
LABEL_IMAGE_SCRIPT = Tool(
    "label_image.py",
    recognise=rf"^Warm-up time: {NUMBER} ms|^time: {NUMBER}ms$|Loading external delegate from ",
    opening=r"Loading external delegate from |^Warm-up time: ",
    body=SCRIPT_TIME,
    result=SCRIPT_TIME,
    parse=parse_label_image_script,
    flag_for=lambda unit, routes: next(
        (f"`-e {route.delegate}`" for route in routes if route.delegate),
        f"`-e` and the {unit.upper()}'s delegate library",
    ),
)
PYCORAL = Tool(
    "pycoral",
    recognise=CORAL_HEADING,
    opening=CORAL_HEADING,
    body="^-+RESULTS-+$",
    result=CORAL_HEADING,
    parse=parse_coral,
    program=CORAL,
)
