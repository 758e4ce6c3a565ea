"""How messages travel: topics, payloads, packet sizes, the MQTT connection and the embedded broker."""
