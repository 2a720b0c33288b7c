name: imx95
title: NXP i.MX 95
extends: imx

match:
  - compatible: 'fsl,imx95\b'
  - soc_id: '^i\.MX95$'

facts:
  neutron_delegate: {exists: /usr/lib/libneutron_delegate.so}
  neutron_device: {exists: /dev/neutron0}

routes:
  - {runtime: tflite, unit: npu, when: {neutron_delegate: .}, provider: neutron, delegate: /usr/lib/libneutron_delegate.so}
  - {runtime: tflite, unit: npu, unavailable: "It lacks /usr/lib/libneutron_delegate.so, which NXP ships from 6.6.3."}
  - {runtime: tflite, unit: gpu, harness: native, when: {offers: use_gpu}, provider: gpu}
  - {runtime: onnxruntime, unit: npu, when: {offers: 'NeutronExecutionProvider|\bneutron\b'}, provider: NeutronExecutionProvider}
  - runtime: onnxruntime
    unit: npu
    unavailable: >-
      Its ONNX Runtime has no Neutron provider, which NXP builds from version 1.22.
      Convert the model to int8 TFLite, run the Neutron converter on it, and use `runtime: tflite`.

problems:
  - when: {unit: npu, precision: ^(fp|bf)}
    code: float-on-int8-npu
    message: The model is {precision}, and the Neutron NPU takes quantised models.
    remedy: Quantise it to int8, then run NXP's Neutron converter on it.
  - when: {provider: ^NeutronExecutionProvider$, quantisation: ^(qdq|qoperator)$}
    code: few-operators
    message: The Neutron provider takes quantised matrix products, and has no kernel for convolutions.
    remedy: "For a convolutional network, use `runtime: tflite` and NXP's Neutron converter."
  # The delegate of 6.6.36 and 6.6.52 converts a model by itself.
  - when: {provider: ^neutron$, compiled_for: ^$, tflite: '^(?!2\.16\.)'}
    code: not-compiled
    message: The model has not been through the Neutron converter, so the delegate will probably take no node.
    remedy: Convert it with the neutron-converter that matches this BSP.

checks:
  - when: {neutron_device: ^$}
    code: no-driver
    message: /dev/neutron0 does not exist, so the NPU cannot be reached.
    remedy: Boot a device tree that enables the Neutron NPU.
