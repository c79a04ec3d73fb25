d: b
