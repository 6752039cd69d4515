"""The scenarios of the field benchmark, one module for each kind of server."""
