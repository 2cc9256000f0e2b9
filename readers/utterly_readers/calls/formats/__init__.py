"""One module for each format of transcript. The vendors' have `recognises` and `read`."""
