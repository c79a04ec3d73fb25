d: dep
