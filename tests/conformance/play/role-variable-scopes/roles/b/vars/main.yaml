v: b
