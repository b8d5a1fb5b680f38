"""Images at every resolution, their features, and the correlation filters that match them."""
