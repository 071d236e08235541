"""`check --cluster`: workers survey the files, and then each checks a slice of the records."""
