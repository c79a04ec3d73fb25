order: a
table: {a: 1}
