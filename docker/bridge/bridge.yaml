# The practice oven of docs/commissioning.md.
server:
  address: server:50051
  tls_ca: /credentials/cert.pem
  token_file: /credentials/token
session: oven
period_seconds: 0.1
source: mqtt://plant
config:
  states: [{name: kelvin, scale: 5, target: 450}]
  actions: [{name: watts, min: 0, max: 2000, scale: 200}]
signals:
  kelvin: oven/kelvin
  watts: {address: oven/watts, applied: oven/applied, dither: oven/dither}
heartbeat: oven/heartbeat
log: /logs/oven.csv
