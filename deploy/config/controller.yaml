# One controller's own configuration. What the controllers share is changed with "hepor settings".
# A commented value is the default, unless it is called an example.

# The cluster's controllers. One with a new data_dir joins through them, once it has a copy of their key_file.
# The first is made once, by "sudo -u hepor hepor controller init --no-run". Example:
#join: [ctl1.example.org, ctl2.example.org, ctl3.example.org]

# The API's address. The bus, Raft and the bus's routes take the next three ports.
# To serve other machines, set 0.0.0.0:7420.
#listen: 127.0.0.1:7420

# The controller's name, and the name or address by which others reach it. Both follow the host's name. Examples:
#name: ctl1
#advertise: ctl1.example.org

#data_dir: /var/lib/hepor

# The key that seals BMC passwords, job environments, backups and the CA. It is in no backup: keep a copy somewhere safe.
#key_file: /var/lib/hepor/seal.key

# Where init writes the first administrator's client file.
#client_file: /var/lib/hepor/client.yaml

# Certificates that vouch for BMCs without a pinned fingerprint. Example:
#bmc_ca_file: /etc/hepor/bmc-ca.pem

# Each alert, such as a failed wake, is posted here as JSON. Example:
#webhook: https://alerts.example.org/hepor

# Run at the end of each job that asks for it. To use the local mail system, see docs/reference/settings.md.
# Example:
#notify_command: mail -s "$HEPOR_SUBJECT" "$HEPOR_USER@example.org"

# A certificate that browsers trust, and the address that sign-in links lead to. Example:
#dashboard:
#  url: https://hepor.example.org:7420
#  certificate: /etc/hepor/site.pem
#  key: /etc/hepor/site.key

# Commands for hosts behind a PDU or a smart plug. They get HEPOR_HOST and HEPOR_OUTLET, and status prints on or off.
# They run without a shell, as the user hepor, and must be the same on every controller. Example:
#power_commands:
#  rack-pdu:
#    on: [/usr/local/bin/pdu, "on"]
#    off: [/usr/local/bin/pdu, "off"]
#    status: [/usr/local/bin/pdu, status]

#retention:
#  jobs: 90d
#  events: 90d
#  audit: 400d
#  output: 10GiB

#agent_certificate: 90d
#election_timeout: 900ms
