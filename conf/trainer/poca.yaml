name: poca
