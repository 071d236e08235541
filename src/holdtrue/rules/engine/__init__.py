"""The rows that windows hold, and the steps that run kernels over them."""
