"""ATL and OCL: text becomes a syntax tree, which is checked against the metamodels."""
