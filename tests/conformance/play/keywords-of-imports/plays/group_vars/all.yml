beside: beside
