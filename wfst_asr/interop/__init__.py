"""Models and graphs from other toolkits."""
