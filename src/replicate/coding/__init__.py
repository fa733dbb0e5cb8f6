"""From local descriptors to one vector an image. Arrays only: no files, no images."""
