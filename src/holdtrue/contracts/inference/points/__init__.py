"""Which claims are tried in which cells, for each kind of contract: ContExt's part."""
