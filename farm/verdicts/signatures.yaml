# Lines in a run's output or in the kernel's log that mean something. A finding quotes the line.
# Each runtime's folder has those that only it prints.
signatures:
  - pattern: 'Cannot load the delegate |libtidl_\w+\.so: cannot open|Failed to apply \w+ delegate'
    code: provider-missing
    message: The delegate or the provider's library could not be loaded or applied.
    remedy: Check its path, and that it comes from the same BSP as the runtime.
  - pattern: 'Failed to open device: '
    code: no-driver
    message: The driver's device is absent, or this user may not open it.
    remedy: Check that /dev/galcore exists, and its permissions.
  - pattern: "Didn't find op for builtin opcode|Unsupported model IR version|is under development and support for this"
    code: model-too-new
    message: The model is newer than the board's runtime.
    remedy: Export it for that runtime's version.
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
