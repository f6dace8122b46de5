# x86 servers beside a chassis of ARM microservers, for "hepor sim --load". A host's capacity counts as its cores times
# its clock, so the boards together have an eighth of the fleet's.
hosts:
  # Watts, and the time of a shutdown: a Dell PowerEdge R430, as measured by Guyon et al. 2018. Its own boot took 143 s;
  # ten minutes stands for a boot and a deployment, and is illustrative.
  - name: r430
    count: 35
    cores: 16
    mhz: 2100
    memory: 64GiB
    watts: [76, 174]
    off_watts: 8.81
    boot: {time: 10m, watts: 124}
    shutdown: {time: 6s, watts: 66}
  # Every figure is illustrative. A board has an eighth of a server's capacity, since its clock is written down for the
  # less work that a small core does in a cycle. It draws far less when idle, and more for its work when full.
  - name: arm
    count: 40
    arch: arm64
    bmc: chassis
    cores: 4
    mhz: 1050
    memory: 8GiB
    watts: [6, 24]
    off_watts: 0.5
    boot: {time: 2m, watts: 12}
    shutdown: {time: 4s, watts: 8}
