# Lines in a run's output or in the kernel's log that mean something. A finding quotes the line.
signatures:
  - pattern: Create vx tensor fail
    code: provider-lacks-int8
    message: The vsi_npu provider could not make a tensor, as happens with quantised models.
    remedy: "Convert the model to int8 TFLite and use `runtime: tflite`, which reaches the NPU through the VX delegate."
  - pattern: skipped \(int8\+GPU
    code: provider-lacks-int8
    message: This ncnn does not run int8 models on the GPU.
    remedy: Measure the float model on the GPU, and the int8 one on the CPU.
  - pattern: 'Network version - 0x\w+, Expected version|does not match size of sTIDL_IOBufDesc_t'
    code: sdk-mismatch
    message: The artifacts were compiled for another SDK or firmware than the board's.
    remedy: Compile them with the release of edgeai-tidl-tools that belongs to the board's SDK.
  - pattern: 'Unconsumed cmdline flags: '
    code: ignored-flag
    message: The tool says that it did not use a flag, and ran all the same.
    remedy: Write flags as --name=value, once each, and check them against this build's usage.
  - pattern: '^debug_level *= *[1-9]|^Network Cycles'
    code: debug-enabled
    message: TIDL's debug output was on, which slows every inference.
    remedy: Set debug_level to 0 before measuring.
  - pattern: 'Enable op profiling: \[1\]'
    code: debug-enabled
    message: Operators were being profiled during the timed runs.
    remedy: Take the time from a run without --enable_op_profiling.
  - pattern: 'is not in available provider names|is not supported in this build|^ ?\*+ EP Error|^EP Error '
    code: provider-missing
    message: The runtime lacks the provider that was asked for, or could not start it.
    remedy: Install the vendor's build of the runtime, or choose a provider that this one has.
  - pattern: 'Cannot load the delegate |libtidl_\w+\.so: cannot open|Failed to apply \w+ delegate'
    code: provider-missing
    message: The delegate or the provider's library could not be loaded or applied.
    remedy: Check its path, and that it comes from the same BSP as the runtime.
  - pattern: Could not find the specified NNAPI accelerator
    code: provider-missing
    message: NNAPI has no accelerator of that name.
    remedy: Set the option nnapi_accelerator_name to one of the names in that line.
  - pattern: 'Failed to open device: '
    code: no-driver
    message: The driver's device is absent, or this user may not open it.
    remedy: Check that /dev/galcore exists, and its permissions.
  - pattern: "Didn't find op for builtin opcode|Unsupported model IR version|is under development and support for this"
    code: model-too-new
    message: The model is newer than the board's runtime.
    remedy: Export it for that runtime's version.
  - pattern: there is no test data for model
    code: no-inputs
    message: The tool was given no inputs.
    remedy: Pass -I, or put a test_data_set_0 folder beside the model.
  - pattern: 'System is too hot|[Cc]ore temperature above threshold|cpu clock throttled'
    code: throttled
    message: The kernel lowered a clock because of heat.
    remedy: Cool the board, and measure again.
  - pattern: '\[galcore\]: (GPU\[\d+\] hang|Stop driver)'
    code: driver-hang
    message: The GPU or NPU hung, and its driver recovered or stopped.
    remedy: Reboot the board. If it happens again, send the vendor the output of `farm bundle`.
  - pattern: 'Out of memory: Kill'
    code: out-of-memory
    message: The kernel ran out of memory and killed a process.
    remedy: Use a smaller batch or fewer instances.
