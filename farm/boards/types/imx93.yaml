name: imx93
title: NXP i.MX 93
extends: imx

match:
  - compatible: 'fsl,imx93\b'
  - soc_id: '^i\.MX93$'

facts:
  ethosu_delegate: {exists: /usr/lib/libethosu_delegate.so}
  ethosu_device: {exists: /dev/ethosu0}

routes:
  - {runtime: tflite, unit: npu, when: {ethosu_delegate: .}, provider: ethosu, delegate: /usr/lib/libethosu_delegate.so}
  - {runtime: tflite, unit: npu, unavailable: "It lacks /usr/lib/libethosu_delegate.so, which NXP ships from 6.1.1."}
  - runtime: onnxruntime
    unit: npu
    unavailable: "NXP's ONNX Runtime has no provider for the Ethos-U. Convert the model to int8 TFLite, and use `runtime: tflite`."

problems:
  - when: {unit: npu, precision: ^(fp|bf)}
    code: float-on-int8-npu
    message: The model is {precision}, and the Ethos-U computes only in integers.
    remedy: Quantise it to int8, then compile it with vela.

checks:
  - when: {ethosu_device: ^$}
    code: no-driver
    message: /dev/ethosu0 does not exist, so the NPU cannot be reached.
    remedy: Boot a device tree that enables the Ethos-U.
