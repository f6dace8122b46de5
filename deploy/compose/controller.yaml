# The controllers of the Compose cluster. Its waits are far shorter than would suit real machines.
data_dir: /data
key_file: /key/seal.key
client_file: /admin/client.yaml
# A controller that has lost its volume rejoins through the others, the first one too.
join: [controller-1, controller-2, controller-3]
listen: 0.0.0.0:7420
settings:
  mode: act
  min_on: 20s
  min_off: 1s
  boots_per_day: 10000
  heartbeat: 1s
  silent_after: 10s
  boot_grace: 20s
  shutdown_deadline: 1m
  manual_hold: 5m
