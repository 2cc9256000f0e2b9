"""Tables in and out. Only `methods` may be imported without pyarrow."""
