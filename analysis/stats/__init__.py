"""The statistics, as plain functions. docs/statistics.md gives each method and its limits."""
