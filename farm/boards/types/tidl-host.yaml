# A PC with TI's tools. It compiles artifacts, and runs them in emulation.
name: tidl-host
title: x86 host with TI's TIDL tools

match:
  - {arch: ^x86_64$, tidl_tools: ^/}

facts:
  tidl_tools: {variable: TIDL_TOOLS_PATH, software: true}
  tidl_soc: {variable: SOC}

routes:
  - runtime: onnxruntime
    unit: npu
    harness: [python, command]
    provider: TIDLExecutionProvider
    options: &options {artifacts_folder: "{artifacts}", tidl_tools_path: "{tidl_tools}"}
    env: &libraries {LD_LIBRARY_PATH: "{tidl_tools}"}
  - {runtime: tflite, unit: npu, provider: tidl, delegate: libtidl_tfl_delegate.so, options: *options, env: *libraries}
