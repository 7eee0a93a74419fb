"""Testing each dependent with and without a bump, and with adapted code where it breaks."""
