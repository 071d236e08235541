"""Where a source's data is kept: files, folders, object storage, databases and frames."""
