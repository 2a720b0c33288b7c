# The ACL provider has been reported to crash when several threads call one session.
# If it does, expect that run alone to fail, with crash-under-concurrency.
name: ACL under concurrency
boards: {type: ampere}
models:
  yolo: yolo.onnx
backends:
  default: {runtime: onnxruntime, instances: [1, 4], concurrency: threads}
  acl: {runtime: onnxruntime, provider: acl, instances: [1, 4], concurrency: threads}
measure: {repeats: 2}
