"""A small server for each framework. MXNet's runs in an older Python and numpy, so it keeps to those."""
