# Three controllers, and a fleet of emulated hosts shared between two containers. compose.sh builds the image and sets
# the variables. The file suits Compose v1 (from 1.27) and v2.

x-common: &common
  image: ${HEPOR_IMAGE:?run "make compose-up"}
  init: true
  cap_drop: [ALL]
  cgroup_parent: ${HEPOR_COMPOSE_CGROUP:-}
  # Looking up a stopped container then fails at once, and asks no server outside.
  dns: [127.0.0.1]

x-controller: &controller
  <<: *common
  healthcheck: {test: [CMD, test, -e, /data/ready.json], interval: 1s, start_period: 2m}

x-hosts: &hosts
  <<: *common
  environment: {HEPOR_CONFIG: /admin/client.yaml}
  healthcheck: {test: [CMD, test, -e, /data/simhost.ready], interval: 1s, start_period: 5m}
  depends_on:
    controller-2: {condition: service_healthy}
    controller-3: {condition: service_healthy}

services:
  controller-1:
    <<: *controller
    command: >-
      controller init --config /etc/hepor/controller.yaml
      --name controller-1 --advertise controller-1 --machine emulated-controller-1
    ports: ["127.0.0.1:${HEPOR_PORT_1}:7420"]
    volumes: ["controller-1:/data", "key:/key", "admin:/admin"]
  controller-2:
    <<: *controller
    command: >-
      controller run --config /etc/hepor/controller.yaml
      --name controller-2 --advertise controller-2 --machine emulated-controller-2
    ports: ["127.0.0.1:${HEPOR_PORT_2}:7420"]
    volumes: ["controller-2:/data", "key:/key:ro"]
    depends_on: [controller-1]
  controller-3:
    <<: *controller
    command: >-
      controller run --config /etc/hepor/controller.yaml
      --name controller-3 --advertise controller-3 --machine emulated-controller-3
    ports: ["127.0.0.1:${HEPOR_PORT_3}:7420"]
    volumes: ["controller-3:/data", "key:/key:ro"]
    depends_on: [controller-1]

  hosts-1:
    <<: *hosts
    command: simhost --dir /data --fleet /etc/hepor/fleet.yaml --shard 1/2 --listen 0.0.0.0 --advertise hosts-1
    volumes: ["hosts-1:/data", "admin:/admin:ro", "shared:/shared"]
  hosts-2:
    <<: *hosts
    command: simhost --dir /data --fleet /etc/hepor/fleet.yaml --shard 2/2 --listen 0.0.0.0 --advertise hosts-2
    volumes: ["hosts-2:/data", "admin:/admin:ro", "shared:/shared"]

volumes:
  controller-1:
  controller-2:
  controller-3:
  hosts-1:
  hosts-2:
  key: # the seal key, which the first controller makes
  admin: # the client file with which the hosts enrol
  shared: # a folder that every task can write, like a lab's NFS
