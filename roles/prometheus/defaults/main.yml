prometheus_packages:
  Debian: [prometheus]
  RedHat: [prometheus]
