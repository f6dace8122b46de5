# The fleet of "hepor dev". The figures are illustrative, not measurements, and boots are cut to seconds.
reference_mhz: 2400
hosts: # watts: evenly spaced from idle to full load
  - name: x86 # efficient rack servers
    count: 2
    cores: 8
    mhz: 2800
    memory: 32GiB
    watts: [42, 96, 135]
    off_watts: 5
    boot: {time: 2s, watts: 90}
    shutdown: {time: 500ms, watts: 50}
  - name: x86-big
    cores: 32
    mhz: 2600
    memory: 256GiB
    watts: [95, 270, 390]
    off_watts: 9
    boot: {time: 3s, watts: 210}
    shutdown: {time: 500ms, watts: 110}
  - name: x86-old # a wasteful one, which should be the last to wake
    cores: 8
    mhz: 2200
    memory: 24GiB
    watts: [140, 270]
    off_watts: 12
    boot: {time: 3s, watts: 200}
    shutdown: {time: 500ms, watts: 150}
  - name: arm # microservers in one chassis
    count: 3
    arch: arm64
    bmc: chassis
    cores: 4
    mhz: 1800
    memory: 8GiB
    watts: [4, 12]
    off_watts: 0.4
    boot: {time: 1s, watts: 8}
    shutdown: {time: 300ms, watts: 5}
