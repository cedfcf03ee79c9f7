name: lstm
memory: {}
