"""`test --released`: reverse CI on the latest release of every dependent in the registries."""
