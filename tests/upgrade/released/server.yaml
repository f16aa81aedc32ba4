server:
  name: spark
  host: localhost
  port: 6667
  http_port: 7680
  guests: loopback

sleep_start: off
poll_interval: 0

supervisor:
  enabled: false

agents:
  a: "{project}"
