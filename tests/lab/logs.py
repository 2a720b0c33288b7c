"""Logs written here in each tool's format."""

from farm.results.documents import Run
from farm.verdicts.explaining import Paste, explain
from tests.lab.planning import CATALOGUE

TFLITE = """\
STARTING!
Num threads: [2]
Graph: [/data/net.tflite]
External delegate path: [/usr/lib/libvx_delegate.so]
Loaded model /data/net.tflite
EXTERNAL delegate created.
Explicitly applied EXTERNAL delegate, and the model graph will be partially executed \
by the delegate w/ 2 delegate kernels.
Initialized session in 7.5ms.
count=1 curr=3000000
count=60 first=1210000 curr=1190000 min=1180000 max=1230000 avg=1.2e+06 std=9000
Inference timings in us: Init: 7500, First inference: 3000000, Warmup (avg): 3e+06, Inference (avg): 1.2e+06
Peak memory footprint (MB): init=3.5 overall=21.25
Operator-wise Profiling Info for Regular Benchmark Runs:
============================== Run Order ==============================
\t   [node type]\t  [first]\t [avg ms]\t     [%]\t  [cdf%]\t  [mem KB]\t[times called]\t[Name]
\t   Vx Delegate\t  901.000\t  900.000\t 75.000%\t 75.000%\t     0.000\t        1\t[a, b]:9
\t     TRANSPOSE\t  301.000\t  300.000\t 25.000%\t100.000%\t     0.000\t        1\t[c]:4
============================== Top by Computation Time ==============================
\t   Vx Delegate\t  901.000\t  900.000\t 75.000%\t 75.000%\t     0.000\t        1\t[a, b]:9
Timings (microseconds): count=60 first=5 curr=5 min=5 max=5 avg=5 std=0
"""
NXP_FORM = """\
root@evk:~# onnxruntime_perf_test squeezenet/model.onnx -r 1 -e {provider}
Session creation time cost: 0.25 s
Total time cost (including warm-up): 1.5 s
Total inference requests: 2
Warm-up inference time cost: 700.5 ms
Average inference time cost (excluding warm-up): {ms} ms
Total inference run time: 0.4 s
Avg CPU usage: {usage} %
Peak working set size: 52428800 bytes
"""
NCNN = """\
loop_count = 16
num_threads = 2
powersave = 0
gpu_device = -1
     mobilenet-v2.1  min =    9.00  max =    9.90  avg =    9.30
fopen lost.param failed
         lost.param  min =    0.00  max =    0.00  avg =    0.00
"""
TIDL = """\
APP: Init ... !!!
Final number of subgraphs created are : 2, - Offloaded Nodes - 100, Total Nodes - 119
 0.1s:  VX_ZONE_ERROR:Enabled
Inference Time Per Image : 8.62 ms
DDR BW Per Image : 0.00 MB
"""
LABEL_IMAGE = """\
$ ./label_image -m net.tflite -c 20 --external_delegate_path=/usr/lib/libethosu_delegate.so
INFO: Loaded model net.tflite
INFO: resolved reporter
INFO: EthosuDelegate: 1 nodes delegated out of 1 nodes with 1 partitions.
INFO: Applied EXTERNAL delegate.
INFO: invoked
INFO: average time: 3.84 ms
"""
CPU, NPU = NXP_FORM.format(provider="cpu", ms=57, usage=90), NXP_FORM.format(provider="vsi_npu", ms=420, usage=0)
LOGS = {"tflite": TFLITE, "perf_test": NPU, "ncnn": NCNN, "tidl": TIDL, "label_image": LABEL_IMAGE}


def runs(*texts, **details):
    paste = Paste(logs=[{"text": text} for text in texts], **details)
    return [Run.of(each.run).model_dump(mode="json") for each in explain(paste, CATALOGUE)]


def only_run(text, **details):
    (run,) = runs(text, **details)
    return run


def asked(run):
    return run["backend"]["unit"], run["backend"]["provider"]


def finding(run, code):
    return next(finding for finding in run["findings"] if finding["code"] == code)


def perf_test(command, *lines):
    """Upstream's form."""
    timings = [
        "Session creation time cost: 0.3 s",
        "Total inference requests: 40",
        "Average inference time cost total: 7.5 ms",
    ]
    return "\n".join([command, *lines, *timings, ""])


def benchmark_model(*lines, echo=(), command=""):
    """`lines` come where delegates are made and applied."""
    head = [command, "STARTING!", "Graph: [net.tflite]", *echo, "Loaded model net.tflite"]
    timings = [
        "Initialized session in 3ms.",
        "count=3 first=9000 curr=8000 min=8000 max=9000 avg=8400 std=400",
        "count=50 first=8000 curr=8000 min=7900 max=8100 avg=8000 std=30",
        "Inference timings in us: Init: 3000, First inference: 9000, Warmup (avg): 8400, Inference (avg): 8000",
    ]
    return "\n".join([*head, *lines, *timings, ""])


def label_image(command, *lines):
    return "\n".join([command, "Loaded model net.tflite", "resolved reporter", *lines, "average time: 4.5 ms", ""])


def benchncnn(*lines, command="", device=0):
    devices = ["[0 Adreno 650]  queueC=0[3]  queueT=0[3]"] if device >= 0 else []
    header = ["loop_count = 12", "num_threads = 2", "powersave = 0", f"gpu_device = {device}", "cooling_down = 0"]
    return "\n".join([command, *devices, *header, *lines, ""])


def row(model, ms=5.0):
    return f"{model:>20}  min = {ms:7.2f}  max = {ms:7.2f}  avg = {ms:7.2f}"


def ti_example(command, *lines, offload="0.00"):
    summary = f"Completed_Model :  1, Name : net , Total time :  41.20, Offload Time : {offload} , DDR RW MBs : 0"
    return "\n".join([command, *lines, summary, ""])
