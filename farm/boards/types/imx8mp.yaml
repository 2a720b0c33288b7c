name: imx8mp
title: NXP i.MX 8M Plus
extends: imx

match:
  - compatible: 'fsl,imx8mp\b'
  - soc_id: '^i\.MX8MP$'
  - android_soc: (?i)^imx8mp$
  - android_boot_soc: ^imx8mp$

facts:
  vx_delegate: {exists: /usr/lib/libvx_delegate.so}
  galcore: {file: /sys/module/galcore/version, software: true}
  # NXP's galcore declares no version for that file. It gives one in debugfs, which only root reads.
  galcore_debugfs: {file: /sys/kernel/debug/gc/version, pattern: '^\d\S*'}
  # Not on Android, where root comes and goes, and the build's fingerprint covers the driver.
  galcore_build: {template: "{os_id}/{galcore_debugfs}", pattern: '^[^/]+/(.+)', software: true}
  galcore_device: {exists: /dev/galcore}

# The delegate and its log are the same for both units. Only the closed driver reads the switch between them.
routes:
  # Android 10 has the property without "vendor.". Android 14's NN service has a name that is not known to us.
  - &android
    runtime: tflite
    unit: npu
    harness: native
    when: {android: '^1[123]\b'}
    provider: nnapi
    options: {nnapi_accelerator_name: vsi-npu}
    properties: {vendor.USE_GPU_INFERENCE: ["0", ""]}
  - {<<: *android, unit: gpu, properties: {vendor.USE_GPU_INFERENCE: "1"}}
  - {<<: *android, when: {android: '^10\b'}, properties: {USE_GPU_INFERENCE: ["0", ""]}}
  - {<<: *android, when: {android: '^10\b'}, unit: gpu, properties: {USE_GPU_INFERENCE: "1"}}
  - {<<: *android, when: {android: .}, options: {}}
  - {<<: *android, when: {android: .}, options: {}, unit: gpu, properties: {vendor.USE_GPU_INFERENCE: "1"}}
  - &android-onnx
    runtime: onnxruntime
    unit: npu
    when: {android: '^1[1-9]\b'}
    provider: NnapiExecutionProvider
    properties: {vendor.USE_GPU_INFERENCE: ["0", ""]}
  - {<<: *android-onnx, unit: gpu, properties: {vendor.USE_GPU_INFERENCE: "1"}}

  # TFLite on Yocto: the external delegate from 5.10.72, the built-in one in 5.10.52, else NNAPI.
  - &vx
    runtime: tflite
    unit: npu
    when: {vx_delegate: .}
    provider: vx
    delegate: /usr/lib/libvx_delegate.so
    env: &npu {USE_GPU_INFERENCE: "0"}
    # A folder per run, since it is not known whether the cache's key tells the two units apart.
    graph_cache_env: &cache {VIV_VX_ENABLE_CACHE_GRAPH_BINARY: "1", VIV_VX_CACHE_BINARY_GRAPH_DIR: "{run}"}
  - {<<: *vx, unit: gpu, env: &gpu {USE_GPU_INFERENCE: "1"}}
  - &built-in {runtime: tflite, unit: npu, harness: native, when: {offers: use_vxdelegate}, provider: vx, env: *npu, graph_cache_env: *cache}
  - {<<: *built-in, unit: gpu, env: *gpu}
  - &nnapi {<<: *built-in, when: {offers: use_nnapi}, provider: nnapi}
  - {<<: *nnapi, unit: gpu, env: *gpu}
  # Up to 5.10.52, Python's interpreter applies NNAPI by itself, whatever it is asked for.
  - &imposed {<<: *nnapi, harness: python, when: &old-python {tflite: '^2\.[1-5]\.'}}
  - {<<: *imposed, unit: gpu, env: *gpu}
  - runtime: tflite
    unit: cpu
    harness: python
    when: *old-python
    unavailable: "NXP's Python package hands every model to the NPU, up to release 5.10.52. Use `harness: native`."

  # ONNX Runtime. Python offers the providers that are built in, and the native tool those that -e takes.
  # Either can offer one that does not start, such as vsi_npu in Python on 5.15.5 and 5.15.32.
  - &onnx {runtime: onnxruntime, unit: npu, when: {offers: 'VSINPUExecutionProvider|\bvsinpu\b'}, provider: VSINPUExecutionProvider, env: *npu, graph_cache_env: *cache}
  - {<<: *onnx, unit: gpu, env: *gpu}
  - &vsi-npu {<<: *onnx, when: {offers: 'VsiNpuExecutionProvider|\bvsi_npu\b'}, provider: VsiNpuExecutionProvider}
  - {<<: *vsi-npu, unit: gpu, env: *gpu}
  - &onnx-nnapi {<<: *onnx, when: {offers: NnapiExecutionProvider}, provider: NnapiExecutionProvider}
  - {<<: *onnx-nnapi, unit: gpu, env: *gpu}
  # Every build of the tool takes nnapi. Of those that NXP installs, these versions have it.
  - &tool-nnapi {<<: *onnx-nnapi, harness: native, when: {offers: '\bnnapi\b', onnxruntime: '^$|^1\.(8|10|13)\.'}}
  - {<<: *tool-nnapi, unit: gpu, env: *gpu}
  - &none
    runtime: onnxruntime
    unit: npu
    unavailable: >-
      Its ONNX Runtime has no provider for the NPU or the GPU, as in NXP's releases from 6.1.55 to 6.6.52.
      Convert the model to int8 TFLite and use `runtime: tflite`.
  - {<<: *none, unit: gpu}

# By interrupt number: the rows' names shift when a core is disabled.
witnesses:
  npu: 'GICv3\s+45\s'
  gpu: 'GICv3\s+35\s'

problems:
  - &float
    when: {unit: npu, precision: ^(fp|bf)}
    code: float-on-int8-npu
    message: The model is {precision}, and this NPU is built for 8-bit integers. Float models often run slower on it than on the CPU.
    remedy: Quantise weights and activations to int8 (full integer quantisation), and use TFLite.
  - <<: *float
    when: {unit: npu, quantisation: dynamic}
    message: The model is quantised dynamically, so its activations are float, and this NPU is built for 8-bit integers.
    remedy: &activations Convert it again with a calibration set, so that its activations are integers too, and use TFLite.
  - <<: *float
    when: {unit: npu, quantisation: weight-only}
    message: Only the model's weights are quantised, so its activations are float, and this NPU is built for 8-bit integers.
    remedy: *activations
  - when: {provider: ^VsiNpuExecutionProvider$, precision: ^(int|mixed)}
    code: provider-lacks-int8
    message: The vsi_npu provider has next to no support for quantised models, and may abort on this one.
    remedy: "Convert the model to int8 TFLite and use `runtime: tflite`, which reaches the NPU through the VX delegate."

checks:
  - when: {galcore_device: ^$}
    code: no-driver
    message: /dev/galcore does not exist, so neither the NPU nor the GPU can be reached.
    remedy: Load the galcore module, or pass the device into the container.
  - when: {android: ., user_id: '^[1-9]'}
    code: not-root
    message: Without root, the GPU cannot be selected, and the interrupts that prove which unit ran may be unreadable.
    remedy: Run `adb root`, which needs a userdebug build.
