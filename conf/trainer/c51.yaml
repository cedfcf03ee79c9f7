name: c51
