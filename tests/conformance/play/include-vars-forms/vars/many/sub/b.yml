order: b
