"""Results for any number of records: in flat memory, past bad ones, and across a kill."""
