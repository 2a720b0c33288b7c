signatures:
  - pattern: Create vx tensor fail
    code: provider-lacks-int8
    message: The vsi_npu provider could not make a tensor, as happens with quantised models.
    remedy: "Convert the model to an int8 .tflite file for the TFLite runtime, which reaches the NPU through the VX delegate."
  - pattern: 'is not in available provider names|is not supported in this build|^ ?\*+ EP Error|^EP Error '
    code: provider-missing
    message: The runtime lacks the provider that was asked for, or could not start it.
    remedy: Install the vendor's build of the runtime, or choose a provider that this one has.
  - pattern: there is no test data for model
    code: no-inputs
    message: The tool was given no inputs.
    remedy: Pass -I, or put a test_data_set_0 folder beside the model.
