"""`check` on feeds: screening and ordering in front of the engine, and state that outlives a process."""
