name: hallway
