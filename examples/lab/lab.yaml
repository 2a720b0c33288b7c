# farm lab apply lab.yaml
boards:
  evk-1: {url: "ssh://root@evk-1.lab", labels: {rack: a}}
  evk-2: {url: "ssh://root@evk-2.lab", labels: {rack: a}, host_key: per-boot}
  sk-tda4vm: ssh://root@sk-tda4vm.lab
  altra: {url: "ssh://bench@altra.north/scratch/farm", key: /etc/farm/id_ed25519, site: north}
  phone: adb://0A1B2C3D

schedules:
  nightly: {job: ../whole-lab.yaml, cron: "30 2 * * *", timezone: Europe/Paris}
  after-a-reflash: {job: ../gpu-or-npu.yaml, on_bsp_change: true}
