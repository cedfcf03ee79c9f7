name: walljump
