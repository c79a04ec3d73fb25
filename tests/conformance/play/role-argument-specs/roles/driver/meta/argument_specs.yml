argument_specs:
  main:
    options:
      branch: {type: int, required: true, choices: [550, 570]}
      open: {type: bool, default: true}
