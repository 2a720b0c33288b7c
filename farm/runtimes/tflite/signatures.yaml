signatures:
  - pattern: 'Unconsumed cmdline flags: '
    code: ignored-flag
    message: The tool says that it did not use a flag, and ran all the same.
    remedy: Write flags as --name=value, once each, and check them against this build's usage.
  - pattern: 'Enable op profiling: \[1\]'
    code: debug-enabled
    message: Operators were being profiled during the timed runs.
    remedy: Take the time from a run without --enable_op_profiling.
  - pattern: Could not find the specified NNAPI accelerator
    code: provider-missing
    message: NNAPI has no accelerator of that name.
    remedy: Set the option nnapi_accelerator_name to one of the names in that line.
  - pattern: Failed to create ethos_u driver
    code: no-driver
    message: The Ethos-U delegate could not open its device.
    remedy: Check that /dev/ethosu0 exists, and that the board's user may open it.
  - pattern: Failed to import vela python package
    code: not-compiled
    message: The Ethos-U delegate would compile this model on the board, which has no Vela.
    remedy: Compile the model with `vela --accelerator-config ethos-u65-256`, and run the result.
  - pattern: 'Encountered unresolved custom op: (ethos-u|edgetpu-custom-op|NeutronGraph|DISPATCH_OP)'
    code: provider-missing
    message: The model is compiled for an NPU, and runs only with that NPU's delegate.
    remedy: Give the delegate's library, or measure the file that the model was compiled from.
  - pattern: 'Failed to apply compiler plugins: '
    code: provider-missing
    message: LiteRT could not compile the model for the NPU. Unless it was compiled beforehand, the CPU runs it.
    remedy: Install the vendor's compiler plug-in and its libraries, or compile the model ahead of time.
