"""`--format html`. A view turns a command's findings into blocks, and the scripts in `assets` draw those."""
