from_chain: 1
