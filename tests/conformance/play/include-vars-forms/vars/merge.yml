table: {b: 2}
