chained: next
