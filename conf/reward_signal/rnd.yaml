rnd: {}
