"""The staff console, under /console. Each module's `routes` is found automatically."""
