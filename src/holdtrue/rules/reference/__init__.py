"""The slow, obvious meaning of rules. It tests the engine, and checks the records of each violation."""
