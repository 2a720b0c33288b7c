signatures:
  - pattern: skipped \(int8\+GPU
    code: provider-lacks-int8
    message: This ncnn does not run int8 models on the GPU.
    remedy: Measure the float model on the GPU, and the int8 one on the CPU.
  - pattern: '\bvk[A-Z]\w{1,60} failed -4\b'
    code: driver-hang
    message: The Vulkan device was lost, and no time after that is a measurement.
    remedy: Run each model in a process of its own. If it happens again, try a smaller input or a newer GPU driver.
  - pattern: '\bvk[A-Z]\w{1,60} failed -[12]\b'
    code: out-of-memory
    message: Vulkan could not get the memory that the model needs.
    remedy: Use a smaller input or model, or give the GPU more memory.
  - pattern: '^unrecognized arg '
    code: ignored-flag
    message: The tool says that it did not use an argument, and ran all the same.
    remedy: Give five numbers first, and then only param= and shape=.
