top: top
