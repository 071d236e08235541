"""Which of the facts that hold describe the code, and not the calls that happened to be made."""
