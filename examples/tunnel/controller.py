"""The ventilation controller. Each method is called in every cycle in which the signal of its name is on."""

SIGNALS = ("reset_key", "co_high", "air_clear", "smoke", "motor_hot", "stop_key")


class Ventilation:
    def __init__(self):
        self.fire = False
        self.fans = False

    def co_high(self):
        self.fans = True

    def air_clear(self):
        self.fans = False  # the CO is low again

    def smoke(self):
        self.fire = True
        self.fans = True

    def motor_hot(self):
        self.fans = False  # spare the motors

    def stop_key(self):
        """The fire brigade may stop the fans at any time."""
        self.fans = False

    def reset_key(self):
        self.fire = False
