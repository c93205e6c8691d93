"""One module per feature. Each lists its handlers in `routes`."""
