# An agent's own configuration. Most hosts need none: BMC, sleep, mounts and hours are set with "hepor host".
# A commented value is the default, unless it is called an example.

# The name under which the host joins. It follows the host's name, without the domain. Example:
#name: node-07

# The host's key and the agent's memory. To move it, override ConditionPathExists in hepor-agent.service too.
#state_dir: /var/lib/hepor-agent

# Where tasks without a working folder get an empty one. Every account must be able to enter it.
#scratch_dir: /tmp

# The time between SIGTERM and SIGKILL when a task is stopped.
#stop_grace: 10s

# How a host without a BMC ends itself.
#shutdown_command: [systemctl, poweroff]
#suspend_command: [systemctl, suspend]

# Runs tasks without CPU and memory limits.
#no_cgroups: false

# The platforms that the host offers besides processes. The default is all that it can run. Example:
#platforms: [container]

#docker_socket: /var/run/docker.sock

# The folders within which containers may mount. Example:
#container_mounts: [/home, "/data:ro"]

# Who may run images that no registry gives out without a password: accounts, @groups or "*". Example:
#private_images: {"registry.example.org/vision/*": [ada, "@vision"]}

# Where the ports of containers, VMs and replicas open. The default is the address towards the controllers. Example:
#port_address: 0.0.0.0

# The TCP ports of the host's loopback that VMs may reach, at 10.0.2.2. Example:
#guest_loopback_ports: [3128]

# What "hepor-agent build-guest" makes, for containers in VMs.
#guest_dir: /var/lib/hepor-guest

# Limits on moving a task from or to this host.
#move_timeout: 15m
#checkpoint_limit: 16GiB
