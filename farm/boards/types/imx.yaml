# What NXP's i.MX families share. It matches no board by itself.
name: imx
title: NXP i.MX

facts:
  tflite: {exists: /usr/bin/tensorflow-lite-*, pattern: 'lite-([\d.]+)', software: true}
  onnxruntime: {exists: /usr/bin/onnxruntime-*, pattern: 'runtime-([\d.]+)', software: true}
  # os-release does not tell NXP's releases apart. The kernel and TFLite together do.
  nxp_release:
    template: "{kernel_version} {tflite}"
    table:
      5.4.24 2.1.0: 5.4.24-2.1.0
      5.4.47 2.2.0: 5.4.47-2.2.0
      5.4.70 2.3.1: 5.4.70-2.3.0
      5.10.9 2.4.0: 5.10.9-1.0.0
      5.10.35 2.4.1: 5.10.35-2.0.0
      5.10.52 2.5.0: 5.10.52-2.1.0
      5.10.72 2.6.0: 5.10.72-2.2.0
      5.15.5 2.6.0: 5.15.5-1.0.0
      5.15.32 2.8.0: 5.15.32-2.0.0
      5.15.52 2.9.1: 5.15.52-2.1.0
      5.15.71 2.9.1: 5.15.71-2.2.0
      6.1.1 2.10.0: 6.1.1-1.0.0
      6.1.22 2.10.0: 6.1.22-2.0.0
      6.1.36 2.11.1: 6.1.36-2.1.0
      6.1.55 2.12.1: 6.1.55-2.2.0
      6.6.3 2.14.0: 6.6.3-1.0.0
      6.6.23 2.15.0: 6.6.23-2.0.0
      6.6.36 2.16.2: 6.6.36-2.1.0
      6.6.52 2.16.2: 6.6.52-2.2.0
      6.12.3 2.18.0: 6.12.3-1.0.0
      6.12.20 2.18.0: 6.12.20-2.0.0
      6.12.34 2.19.0: 6.12.34-2.1.0
      6.12.49 2.19.0: 6.12.49-2.2.0
      6.18.20 2.19.0: 6.18.20-2.0.0

bsp_labels:
  - {when: {android_vendor_build: ^android-}, label: "{android_vendor_build}"}
  - {when: {os_id: ^fsl-imx}, label: "{nxp_release}"}
  - {when: {os_id: ^fsl-imx}, label: "{kernel_version}-tflite-{tflite}"}
  - {when: {os_id: ^fsl-imx}, label: "{os_id}-{kernel_version}"}

checks:
  - when: {os_id: ^fsl-imx, tflite: ^$}
    code: no-ml-packages
    message: This image has none of NXP's machine-learning packages.
    remedy: Flash imx-image-full, the one image of NXP's that has them.
  - when: {os_name: (?i)torizon}
    code: runtime-in-container
    message: Torizon OS keeps TFLite and its delegates in containers, where the farm does not look.
    remedy: Run an SSH server inside the container, and enrol that.
