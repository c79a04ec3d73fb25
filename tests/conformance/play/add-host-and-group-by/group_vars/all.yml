everywhere: 1
