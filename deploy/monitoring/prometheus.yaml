# Scrapes every controller. docs/admin/monitoring.md says how to make the two files that it names.
rule_files: [alerts.yaml]

scrape_configs:
  - job_name: hepor
    scrape_interval: 30s
    scheme: https
    authorization:
      credentials_file: hepor-token
    tls_config:
      ca_file: hepor-ca.pem
      server_name: controller.hepor
    static_configs:
      - targets: ["ctl1:7420", "ctl2:7420", "ctl3:7420"]
