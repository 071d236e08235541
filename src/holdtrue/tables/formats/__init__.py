"""Each format becomes raw batches: records that are not yet typed or numbered."""
