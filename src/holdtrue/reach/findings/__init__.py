"""What each subcommand does, as a stream of findings."""
