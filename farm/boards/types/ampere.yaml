name: ampere
title: Ampere Altra and AmpereOne

# Altra's cores are plain Neoverse N1, which proves nothing by itself, and DMI mostly names the board's maker.
match:
  - soc_id: '^jep106:0a16:'
  - cpu_implementer: ^0xc0$
  - {cpu_part: ^0xd0c$, hwmon: '\b(apm_xgene|altra_hwmon)\b'}
  - {arch: ^aarch64$, dmi_vendor: (?i)ampere}
  - {arch: ^aarch64$, dmi_product: (?i)\baltra\b|ampere|Mt\. ?(Jade|Snow|Collins)}

facts:
  hwmon: {file: /sys/class/hwmon/hwmon*/name}
  family: {template: "{cpu_part}", table: {"0xd0c": Altra, "0xac3": AmpereOne, "0xac4": AmpereOne}}
  # There is no BSP as such. The firmware's version stands in, with the distribution's.
  firmware: {template: "{bios_version}", pattern: '^\S+'}
  page_kb: {file: /proc/self/smaps, containing: KernelPageSize, pattern: '\d+', software: true}
  huge_pages: {file: /sys/kernel/mm/transparent_hugepage/enabled, pattern: '\[(\w+)\]'}

bsp_labels:
  - label: "{os_id}-{os_version}-{firmware}"

routes:
  - {runtime: onnxruntime, unit: npu, unavailable: "It has no NPU. For Arm's Compute Library, use `unit: cpu, provider: acl`."}

checks:
  - when: {huge_pages: ^(never|madvise)$}
    code: huge-pages-off
    message: Transparent huge pages are set to {huge_pages}. Ampere advises always.
    remedy: Write `always` to /sys/kernel/mm/transparent_hugepage/enabled.
