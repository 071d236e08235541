"""Labels become guards over monitored values, and rows of values become settings of the switches."""
