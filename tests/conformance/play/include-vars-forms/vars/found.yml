found: 1
