signatures:
  - pattern: 'Network version - 0x\w+, Expected version|does not match size of sTIDL_IOBufDesc_t'
    code: sdk-mismatch
    message: The artifacts were compiled for another SDK or firmware than the board's.
    remedy: Compile them with the release of edgeai-tidl-tools that belongs to the board's SDK.
  - pattern: '^debug_level *= *[1-9]|^Network Cycles'
    code: debug-enabled
    message: TIDL's debug output was on, which slows every inference.
    remedy: Set debug_level to 0 before measuring.
  - pattern: Version compatibility check failed
    code: provider-missing
    message: TI's libraries refused this version of ONNX Runtime.
    remedy: Install TI's wheel from the same release as the board's SDK, or as the tools that compile.
