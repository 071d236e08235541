"""Sources are read, merged by time, fed to an engine and summed up."""
