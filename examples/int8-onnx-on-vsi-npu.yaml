# NXP's old vsi_npu provider aborts on quantised models. `farm plan` warns of it.
# Expect provider-lacks-int8, a CPU control that runs, and the advice to use TFLite.
name: int8 ONNX on vsi_npu
boards: {type: imx8mp, bsp: 5.10.72-2.2.0}
models:
  mobilenet: mobilenet-int8.onnx
backends:
  npu: {runtime: onnxruntime, unit: npu}
