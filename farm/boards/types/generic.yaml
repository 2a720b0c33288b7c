# Any Linux machine. Every other type falls back on these rules.
name: generic
title: Generic

bsp_labels:
  - label: "{os_id}-{os_version}"
  - label: "{os_id}-{kernel}"
  - label: "linux-{kernel}"

routes:
  - {runtime: onnxruntime, unit: cpu, provider: CPUExecutionProvider}
  - {runtime: tflite, unit: cpu, provider: cpu}
  - {runtime: ncnn, unit: cpu, provider: cpu}
  - {runtime: ncnn, unit: gpu, provider: vulkan}
