# Forty servers of one model, with ten-minute boots.
# Watts when idle, busy, off, booting and stopping, and the time of a shutdown: a Dell PowerEdge R430, as measured by
# Guyon et al. 2018. Its own boot took 143 s; ten minutes stands for a boot and a deployment, and is illustrative.
hosts:
  - name: r430
    count: 40
    cores: 16
    mhz: 2100
    memory: 64GiB
    watts: [76, 174]
    off_watts: 8.81
    boot: {time: 10m, watts: 124}
    shutdown: {time: 6s, watts: 66}
