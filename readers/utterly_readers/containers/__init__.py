"""The files that hold records: CSV, xlsx, JSON, Parquet and mail."""
