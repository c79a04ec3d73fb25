dependencies: [{role: dep, dep_param: 2}]
