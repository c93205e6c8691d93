"""Pure rules and kernels: no clock, no network, no database."""
