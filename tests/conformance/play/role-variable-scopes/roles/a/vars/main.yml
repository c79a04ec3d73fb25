v: a
