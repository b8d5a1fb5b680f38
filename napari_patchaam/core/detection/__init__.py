"""Finding the object in an image: a whole-object detector, and the tests of its detections."""
