# Any Linux or Android machine. Every other type inherits this one.
name: generic
title: Linux or Android

facts:
  model: {file: /proc/device-tree/model}
  compatible: {file: /proc/device-tree/compatible}
  soc_id: {file: /sys/devices/soc0/soc_id}
  dmi_vendor: {file: /sys/class/dmi/id/sys_vendor}
  dmi_product: {file: /sys/class/dmi/id/product_name}
  bios_version: {file: /sys/class/dmi/id/bios_version, software: true}
  kernel_arch: {file: /proc/sys/kernel/arch}
  kernel_version: {template: "{kernel}", pattern: '^\d+\.\d+\.\d+'}
  numa_nodes: {file: "/sys/devices/system/node/node[0-9]*/cpulist"}
  vulkan: {exists: /usr/share/vulkan/icd.d/*.json}
  android: {property: ro.build.version.release, software: true}
  android_build: {property: ro.build.fingerprint, software: true}
  android_build_id: {property: ro.build.id}
  android_vendor_build: {property: ro.vendor.build_id, software: true}
  android_model: {property: ro.product.model}
  android_soc: {property: ro.soc.model}
  android_boot_soc: {property: ro.boot.soc_type}
  android_hardware: {property: ro.hardware}

bsp_labels:
  - label: "android-{android}-{android_build_id}"
  - label: "android-{android}"
  - label: "{os_id}-{os_version}"
  - label: "{os_id}-{kernel}"
  - label: "linux-{kernel}"

# Each runtime's own default providers come after these.
routes:
  - {runtime: onnxruntime, unit: gpu, provider: CUDAExecutionProvider, when: {offers: CUDAExecutionProvider}}
  - {runtime: onnxruntime, unit: npu, provider: NnapiExecutionProvider, when: {android: .}}
  - {runtime: tflite, unit: gpu, provider: gpu, harness: native, when: {android: .}}
  - {runtime: tflite, unit: npu, provider: nnapi, harness: native, when: {android: .}}
  # LiteRT 2's tools, which alone have this flag.
  - {runtime: tflite, unit: gpu, provider: gpu, harness: native, when: {offers: --use_npu}}
  - {runtime: tflite, unit: npu, provider: dispatch, harness: native, when: {offers: --use_npu}}

# Looked for here first, then on PATH.
tools:
  benchmark_model:
    - /usr/bin/tensorflow-lite-*/examples/benchmark_model
    - /usr/share/tensorflow-lite/tools/benchmark_model
    - /data/local/tmp/benchmark_model
  onnxruntime_perf_test:
    - /usr/bin/onnxruntime-*/onnxruntime_perf_test
    - /data/local/tmp/onnxruntime_perf_test
  benchncnn: /data/local/tmp/benchncnn

emulation:
  - {when: {arch: ^(aarch64|arm|riscv), kernel_arch: ^x86}, message: "The shell reports {arch} on an {kernel_arch} kernel."}
  - {when: {cpu: QEMU TCG}, message: "The CPU calls itself {cpu}."}
  - {when: {arch: ^aarch64, cpu_implementer: ^0x00$}, message: "The CPU has the implementer code that is reserved for software."}
  - {when: {android_hardware: ^(ranchu|goldfish)$}, message: "It is the Android emulator ({android_hardware})."}
  - when: {provider: (?i)^tidl, arch: ^(x86|i.86)}
    message: TIDL ran on an {arch} machine, where the same provider emulates the C7x.

problems:
  - when: {provider: ^ACLExecutionProvider$, concurrency: ^threads$}
    code: crash-under-concurrency
    message: The ACL provider has been reported to crash when several threads call one session.
    remedy: "Use `concurrency: processes`, or the default CPU provider."
  - when: {provider: ^vulkan$, precision: ^(int8|mixed)$}
    code: provider-lacks-int8
    message: Many ncnn releases run int8 layers on the CPU even when the GPU is asked for.
    remedy: Measure the float model on the GPU, and the int8 one on the CPU.
  - when: {env.AIO_IMPLICIT_FP16_TRANSFORM_FILTER: .}
    code: precision-changed
    message: AIO_IMPLICIT_FP16_TRANSFORM_FILTER makes Ampere's runtime compute this model in fp16.
    remedy: Unset it, or add `verify` to see what the outputs lose.
