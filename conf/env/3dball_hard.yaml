name: 3dball_hard
