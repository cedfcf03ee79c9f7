gail: {}
