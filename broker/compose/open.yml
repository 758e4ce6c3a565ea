# Publishes the broker's port, behind passwords and an ACL:
#   docker compose -f docker-compose.yml -f broker/compose/open.yml up
services:
  broker:
    ports: ["${THINSENSE_BROKER_ADDRESS:-127.0.0.1}:1883:1883"]
    environment:
      CORE_PASSWORD: &core ${THINSENSE_CORE_PASSWORD:?choose a password for the core}
      SIM_PASSWORD: &sim ${THINSENSE_SIM_PASSWORD:?choose a password for the simulator}
    # The passwords go through a pipe, since a command line is open to every user of the host.
    command:
      - sh
      - -ec
      - |
        umask 077
        touch /mosquitto/data/passwords
        admit() { printf '%s\n%s\n' "$$2" "$$2" | mosquitto_passwd /mosquitto/data/passwords "$$1" >/dev/null; }
        admit core "$$CORE_PASSWORD"
        admit sim "$$SIM_PASSWORD"
        exec mosquitto -c /etc/thinsense/compose/open.conf
    healthcheck:
      # Healthy means that a client with no password is refused, which is status 5.
      test: [CMD-SHELL, "mosquitto_pub -h 127.0.0.1 -p 1883 -t health -n; test $$? = 5"]
  core:
    environment:
      THINSENSE_MQTT_PASSWORD: *core
  sim:
    environment:
      THINSENSE_MQTT_PASSWORD: *sim
