signatures:
  - pattern: skipped \(int8\+GPU
    code: provider-lacks-int8
    message: This ncnn does not run int8 models on the GPU.
    remedy: Measure the float model on the GPU, and the int8 one on the CPU.
