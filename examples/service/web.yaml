# go build -o web ./examples/service && hepor submit examples/service/web.yaml
name: web
kind: service
command: [./web]
env: {GREETING: hello}
cores: 1
replicas: 1-4
target_utilisation: 70%
health: /health
load: http_requests_total # a counter, so the load is in requests per second
