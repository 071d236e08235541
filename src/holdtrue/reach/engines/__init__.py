"""The runtime phase: four ways to find which bad states each row of values can reach. All give the same answers."""
