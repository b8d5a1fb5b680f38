"""The Groups tab: what is known of each case, and the shapes of the study groups."""
