"""The store: journals, the Parquet files they are sealed into, and consistent views of both."""
