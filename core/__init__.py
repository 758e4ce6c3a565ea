"""The service at the centre. It knows its models, its stations and what arrived over MQTT, and no more."""
