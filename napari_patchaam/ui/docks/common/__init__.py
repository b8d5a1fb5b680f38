"""What the Landmarks and Fit docks both show."""
