name: pyramids
