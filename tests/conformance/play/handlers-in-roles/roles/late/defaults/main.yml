late_default: 7
