"""The benchmark: modelled cycles and bytes, for our code and for its peers."""
