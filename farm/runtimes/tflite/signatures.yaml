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
