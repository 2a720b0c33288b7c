"""Stands in for a benchncnn that was built without Vulkan. Everything goes to stderr, and a bad model exits 0.

From Tencent/ncnn 20250916: the arguments and the lines are benchmark/benchncnn.cpp's, and the error is src/net.cpp's.
"""

import sys
from pathlib import Path

from hardware import note

loops, threads, powersave, gpu, cooling, *pairs = sys.argv[1:]
given = dict(pair.split("=") for pair in pairs)
note(tool="benchncnn", argv=sys.argv[1:], unit="cpu")
sys.stdout = sys.stderr
if "shape" not in given:
    print("input tensor shape empty!")
    sys.exit(255)
print(f"loop_count = {int(loops)}\nnum_threads = {threads}\npowersave = {powersave}")
print(f"gpu_device = {gpu}\ncooling_down = {cooling}")
ms = 7.38 if "Unknown" not in Path(given["param"]).read_text() else print("network graph not ready") or 0
print(f"{given['param']:>20}  min = {ms * 0.98:7.2f}  max = {ms * 1.1:7.2f}  avg = {ms:7.2f}")
