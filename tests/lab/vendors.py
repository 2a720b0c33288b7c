"""Vendors' boards. The servers and shells are real; the identity files and the vendors' tools are stand-ins.

- i.MX: os-release and the tools' folders from meta-imx's recipes; galcore's version file from gc_hal_kernel_device.c in
  Freescale/kernel-module-imx-gpu-viv, 6.4.3 to 6.4.11; Android's properties from imx8m/evk_8mp of NXP's device tree.
- TDA4VM: init_script.sh of edgeai-gst-apps, and k3-j721e-sk.dts of Linux 6.12.
- Ampere: smccc/soc_id.c and xgene-hwmon.c of Linux 6.12, with the values of public reports.
"""

import json
import sys
import sysconfig
from pathlib import Path

from tests.lab import imx_releases
from tests.lab.android import AndroidBoard
from tests.lab.busybox import BusyBoxBoard, write_files
from tests.lab.imx_releases import IMX_RELEASES, NNAPI

STANDINS = Path(__file__).with_name("standins")
# Or each import of NumPy starts threads that spin.
ONE_BLAS_THREAD = "OPENBLAS_NUM_THREADS=1"
VIVANTE = {
    "/dev/galcore": "",
    "/sys/kernel/debug/gc/version": "6.4.11.p2.745085 built at Linux-6.5.0\nPlatform path: imx_platform.c\n",
    "/proc/interrupts": "           CPU0       CPU1\n"
    " 54:        900          3     GICv3  35 Level     galcore:0\n"
    " 55:         17          0     GICv3  45 Level     galcore:3d-1\n",
}
# By the wheels' names in edgeai-tidl-tools' setup.sh.
TI_ONNX_RUNTIMES = {"8.6": "1.7.0", "9.2": "1.14.0", "10.1": "1.15.0"}
SENSORS = {
    "/sys/class/thermal/thermal_zone0/type": "cpu-thermal\n",
    "/sys/class/thermal/thermal_zone0/temp": "48000\n",
    "/sys/class/thermal/thermal_zone0/trip_point_0_type": "passive\n",
    "/sys/class/thermal/thermal_zone0/trip_point_0_temp": "85000\n",
    "/sys/devices/system/cpu/cpufreq/policy0/scaling_cur_freq": "1800000\n",
    "/sys/devices/system/cpu/cpufreq/policy0/scaling_governor": "ondemand\n",
}


def python_mounts():
    """This Python and its libraries, at their own paths and off the board's PATH. The stand-ins run on it."""
    libraries = f"lib/{sysconfig.get_config_var('MULTIARCH')}"
    is_the_systems = sys.base_prefix == "/usr"
    own = sysconfig.get_path("stdlib") if is_the_systems else sys.base_prefix
    paths = [f"/{libraries}", f"/usr/{libraries}", own, sys.prefix]
    mounts = [word for path in paths for word in ("--ro-bind", path, path)]
    if is_the_systems:
        # The environment's python is a link to /usr/bin/python3, which on a board is absent or is the board's own.
        executable = Path(sys.executable)
        mounts += ["--tmpfs", executable.parent, "--ro-bind", executable.resolve(), executable]
    return [*mounts, "--ro-bind", STANDINS, "/standins"]


def tool(name):
    # The real benchncnn's usage has "param=", which is how the farm tells a build that takes models.
    run = f'{ONE_BLAS_THREAD} PYTHONPATH=/standins exec {sys.executable} -BS /standins/tools/{name}.py "$@"'
    return f"#!/bin/sh\n# param=\n{run}\n"


def identity(kernel, arch="aarch64", **config):
    answers = f"-s) echo Linux;; -r) echo {kernel};; -m) echo {arch};; -v) echo '#1 SMP PREEMPT';;"
    answers += f" -srvm) echo 'Linux {kernel} #1 SMP PREEMPT {arch}';;"
    return {"/usr/bin/uname": f"#!/bin/sh\ncase $1 in {answers} esac\n", "/etc/standin.json": json.dumps(config)}


def vendor_python():
    run = f'{ONE_BLAS_THREAD} PYTHONPATH=/standins/runtimes:/standins exec {sys.executable} "$@"'
    return {"/usr/bin/python3": f"#!/bin/sh\n{run}\n"}


def _board(root, files, kind=BusyBoxBoard, **options):
    devices = [word for path in files if path.startswith("/dev/") for word in ("--dir", path)]
    board = kind(
        root,
        {path: text for path, text in files.items() if "/dev/" not in path},
        mounts=[*python_mounts(), *devices],
        **options,
    )
    (root / "bin/uname").unlink()
    return board


def calls(board):
    """What the stand-ins were asked since the last look."""
    log = board.root / "tmp/calls"
    made = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    log.unlink(missing_ok=True)
    return made


def configure(board, **changes):
    path = board.root / "etc/standin.json"
    write_files(board.root, {"/etc/standin.json": json.dumps(json.loads(path.read_text()) | changes)})


def imx_files(release, soc="imx8mp", with_python=False):
    holds, library = IMX_RELEASES[release], imx_releases.delegate_library(release, soc)
    shipped = imx_releases.ships_onnx_tools(release)
    config = {
        "benchmark_model.py": holds.tflite,
        "onnxruntime_perf_test.py": holds.onnxruntime,
        "flags": holds.flags,
        "built_in": imx_releases.onnx_providers(release, soc),
        "unbound": imx_releases.UNBOUND_PROVIDERS.get(release, []),
        "tflite_runtime": holds.tflite,
        "onnxruntime": holds.onnxruntime if shipped else None,
    }
    # Where the image lacks the tool, its user has built NXP's branch.
    onnx_folder = f"/usr/bin/onnxruntime-{holds.onnxruntime}" if shipped else "/usr/bin"
    devices = {"imx8mp": VIVANTE, "imx93": {"/dev/ethosu0": ""}, "imx95": {"/dev/neutron0": ""}}
    return {
        **identity(f"{release.partition('-')[0]}-lts-next+g5a0a5e71", **config),
        "/etc/os-release": f'ID=fsl-imx-xwayland\nNAME="NXP i.MX Release Distro"\nVERSION_ID={holds.yocto}\n',
        "/proc/device-tree/model": "NXP i.MX EVK board\0",
        "/proc/device-tree/compatible": f"fsl,{soc}-evk\0fsl,{soc}\0",
        f"/usr/bin/tensorflow-lite-{holds.tflite}/examples/benchmark_model": tool("benchmark_model"),
        f"{onnx_folder}/onnxruntime_perf_test": tool("onnxruntime_perf_test"),
        **({library: ""} if library else {}),
        **devices[soc],
        **SENSORS,
        **(vendor_python() if with_python and imx_releases.has_usable_python(release) else {}),
    }


def imx(root, release, soc="imx8mp", with_python=False):
    return _board(root, imx_files(release, soc, with_python))


def imx_android(root):
    """It has no benchmark_model of its own."""
    properties = {"ro.build.version.release": "13", "ro.vendor.build_id": "android-13.0.0_2.0.0-rc3"}
    properties |= {"ro.boot.soc_type": "imx8mp", "ro.product.model": "EVK_8MP", "vendor.USE_GPU_INFERENCE": ""}
    files = identity("6.1.25", flags=NNAPI, **{"benchmark_model.py": "2.12.0"}) | VIVANTE | SENSORS
    return _board(root, files, AndroidBoard, properties=properties)


def tda4vm(root, sdk):
    tag = "{:0>2}_{:0>2}_00".format(*sdk.split("."))
    files = {
        **identity("6.1.80-ti", sdk=sdk, providers=["TIDLExecutionProvider"], onnxruntime=TI_ONNX_RUNTIMES[sdk]),
        "/etc/os-release": "ID=arago\nVERSION_ID=2023.10\n",
        "/proc/device-tree/model": "Texas Instruments J721E SK\0",
        "/proc/device-tree/compatible": "ti,j721e-sk\0ti,j721e\0",
        "/opt/edgeai-gst-apps/init_script.sh": f"touch /tmp/sourced\nexport EDGEAI_SDK_VERSION={tag}\n",
        "/sys/class/remoteproc/remoteproc3/name": "64800000.dsp\n",
        "/proc/interrupts": "       CPU0   CPU1\n431:     12      0  MSI-INTA 13 Level     mbox-c71-0\n",
        **vendor_python(),
    }
    return _board(root, files)


def tidl_host(root, tag="09_02_06_00", sdk="9.2"):
    tools = f"/opt/edgeai-tidl-tools-{tag}/tidl_tools"
    files = (
        identity("6.8.0", "x86_64", providers=["TIDLExecutionProvider", "TIDLCompilationProvider"]) | vendor_python()
    )
    # Root's shell, as a line in ~/.bashrc would set it.
    files["/bin/login-shell"] = f'#!/bin/sh\nexport TIDL_TOOLS_PATH={tools} SOC=am68pa\nexec sh "$@"\n'
    files |= {"/etc/passwd": "root::0:0::/root:/bin/login-shell\n", "/etc/shells": "/bin/login-shell\n"}
    return _board(root, files | {f"{tools}/libvx_tidl_rt.so": sdk, "/etc/os-release": "ID=ubuntu\nVERSION_ID=22.04\n"})


def ampere(root):
    core = "processor\t: {}\nCPU implementer\t: 0x41\nCPU part\t: 0xd0c\n\n"
    files = {
        **identity("6.8.0-45-generic-64k", providers=["ACLExecutionProvider"]),
        "/etc/os-release": 'ID=ubuntu\nVERSION_ID="24.04"\n',
        "/proc/cpuinfo": "".join(map(core.format, range(80))),
        "/sys/devices/soc0/soc_id": "jep106:0a16:0001\n",
        "/sys/class/dmi/id/sys_vendor": "GIGABYTE\n",
        "/sys/class/dmi/id/bios_version": "F31n (SCP: 2.10.20220810)\n",
        "/sys/devices/system/node/node0/cpulist": "0-39\n",
        "/sys/devices/system/node/node1/cpulist": "40-79\n",
        "/sys/class/hwmon/hwmon0/name": "apm_xgene\n",
        "/sys/class/hwmon/hwmon0/temp1_input": "41000\n",
        "/sys/class/hwmon/hwmon0/power1_input": "60000000\n",
        "/sys/class/hwmon/hwmon0/power2_input": "20000000\n",
        "/usr/bin/benchncnn": tool("benchncnn"),
        **vendor_python(),
    }
    return _board(root, files)


def artifacts(folder, sdk, subgraphs=1):
    write_files(folder, {"allowedNode.txt": f"{subgraphs}\n", "subgraph_0_tidl_net.bin": sdk, "tempDir/graph.svg": "x"})
    return folder
