"""Parts of files, which a cluster reads apart."""
