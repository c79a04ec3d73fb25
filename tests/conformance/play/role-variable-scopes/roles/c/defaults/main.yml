c_default: 1
