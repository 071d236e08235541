"""MQTT 5 at QoS 1, through paho."""
