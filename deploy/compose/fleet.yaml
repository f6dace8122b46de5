# The fleet of the Compose cluster. The figures are illustrative, not measurements, and boots are cut to seconds.
# Hosts are dealt in turn to the two containers, so even counts give each container half of every kind.
reference_mhz: 2400
defaults:
  off_watts: 8
  boot: {time: 3s, watts: 150}
  shutdown: {time: 1s, watts: 80}
hosts: # watts: evenly spaced from idle to full load
  - {name: x86, count: 4, bmc: redfish, cores: 16, mhz: 2800, memory: 64GiB, watts: [60, 160, 230]}
  - {name: x86-old, count: 2, bmc: ipmi, cores: 8, mhz: 2200, memory: 24GiB, watts: [140, 270]}
  - name: arm
    count: 4
    bmc: chassis
    arch: arm64
    cores: 4
    mhz: 1800
    memory: 8GiB
    watts: [4, 12]
    off_watts: 0.4
    boot: {time: 1s, watts: 8}
    shutdown: {time: 500ms, watts: 5}
  - {name: desktop, count: 2, bmc: wol, cores: 4, mhz: 3200, memory: 16GiB, watts: [30, 95], off_watts: 1.5, boot: {watts: 55}, shutdown: {watts: 35}}
  # Nothing can wake these, so they stay on, and relay Wake-on-LAN for the desktops.
  - {name: gateway, count: 2, bmc: none, cores: 2, mhz: 1600, memory: 4GiB, watts: [8, 18], off_watts: 0.5, boot: {watts: 12}, shutdown: {watts: 9}}
