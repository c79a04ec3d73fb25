dependencies: [{role: b, tags: wanted}]
