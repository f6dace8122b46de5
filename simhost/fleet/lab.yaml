# The default fleet of "hepor sim": a lab that has bought machines over ten years, oldest first.
# The figures are illustrative, not measurements.
reference_mhz: 2400
defaults:
  off_watts: 9
  shutdown: {time: 10s, watts: 90}
  migration_rate: 100MiB # a second
hosts: # watts: evenly spaced from idle to full load
  - {name: rack-old, count: 8, cores: 12, mhz: 2300, memory: 48GiB, watts: [125, 215, 285], boot: {time: 200s, watts: 180}, bmc: ipmi}
  - {name: rack, count: 8, cores: 24, mhz: 2500, memory: 128GiB, watts: [85, 215, 330], boot: {time: 150s, watts: 160}}
  - {name: rack-new, count: 4, cores: 48, mhz: 2900, memory: 256GiB, watts: [105, 310, 440], boot: {time: 130s, watts: 200}}
  - name: desktop
    count: 6
    bmc: wol
    cores: 8
    mhz: 3200
    memory: 32GiB
    watts: [30, 90, 135]
    off_watts: 1.5
    boot: {time: 35s, watts: 60}
    shutdown: {time: 6s, watts: 40}
  - name: arm
    count: 12
    arch: arm64
    bmc: chassis
    cores: 8
    mhz: 2000
    memory: 16GiB
    watts: [7, 17, 25]
    off_watts: 0.6
    boot: {time: 25s, watts: 13}
    shutdown: {time: 4s, watts: 8}
