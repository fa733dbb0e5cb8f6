"""Settings, the cached network pass, the runner and its records."""
