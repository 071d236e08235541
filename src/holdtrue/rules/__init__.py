"""Private. `holdtrue check`: language, then plan, then kernels, then the engine that runs them."""
