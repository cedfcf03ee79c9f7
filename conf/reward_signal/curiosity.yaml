curiosity: {}
