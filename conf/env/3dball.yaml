name: 3dball
