grafana_vendor:
  Debian: { url: "https://apt.grafana.com", key: "https://apt.grafana.com/gpg.key", suite: stable, components: [main] }
  RedHat: { url: "https://rpm.grafana.com", key: "https://rpm.grafana.com/gpg.key" }
grafana_fingerprint: B53AE77BADB630A683046005963FA27710458545
grafana_password_file: /etc/grafana/admin-password.env
